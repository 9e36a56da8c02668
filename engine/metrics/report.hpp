#pragma once

#include <millrace/engine/metrics/counted_plan.hpp>

namespace millrace::detail {

/// Fills in the operators. Users see the operators that they wrote, so each helper's figures
/// go to the one that it is a part of.
void report(const Plan& plan, Readings readings, JobResult& result);

/// See OperatorMetrics::waits_for_watermark.
bool waits_for_watermark(const Step& step);

/// See JobResult::progress.
std::optional<double> progress_of(const Plan& plan);

}  // namespace millrace::detail
