#pragma once

#include <millrace/engine/metrics/job_result.hpp>
#include <millrace/engine/runtime/operator_instance.hpp>

namespace millrace::detail {

/// A plan, and the counts of the subtasks that run it. It outlives them.
struct CountedPlan {
  explicit CountedPlan(Plan compiled);

  /// Goes on from the counts of the plan that ran before.
  void carry_on_from(const CountedPlan& earlier);

  /// Fills in the operators' counts, and the sources' progress.
  void report(JobResult& result) const;

  Plan plan;
  JobCounters counters;
};

}  // namespace millrace::detail
