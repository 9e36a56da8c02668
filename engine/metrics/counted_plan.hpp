#pragma once

#include <millrace/engine/graph/plan.hpp>
#include <millrace/engine/metrics/counters.hpp>

namespace millrace::detail {

/// For each step and subtask.
using JobCounters = std::vector<std::vector<Counters>>;
using Readings = std::vector<std::vector<Reading>>;

/// A plan, and the counts of the subtasks that run it. It outlives them.
struct CountedPlan {
  explicit CountedPlan(Plan compiled);

  /// Goes on from the counts of the plan that ran before.
  void carry_on_from(const CountedPlan& earlier);

  Readings read() const;

  Plan plan;
  JobCounters counters;
};

}  // namespace millrace::detail
