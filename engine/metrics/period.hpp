#pragma once

#include <millrace/engine/metrics/job_result.hpp>

#include <algorithm>

namespace millrace::detail {

/// The time between two readings of one job's metrics, which must outlive it. If the job was rescaled in between, or
/// the first reading is empty, it is the time since the start.
class Period {
 public:
  Period(const JobResult& earlier, const JobResult& later)
      : earlier_(earlier.parallelism == later.parallelism && earlier.elapsed < later.elapsed &&
                         std::ranges::equal(earlier.operators, later.operators, {}, width, width)
                     ? &earlier
                     : nullptr),
        later_(later),
        seconds_(number(later.elapsed - (earlier_ != nullptr ? earlier.elapsed : decltype(later.elapsed)()))) {}

  /// How much a count of one subtask grew in a second.
  double rate(std::size_t index, std::size_t subtask, auto SubtaskMetrics::* total) const {
    const auto in = [&](const JobResult& metrics) { return number(metrics.operators[index].subtasks[subtask].*total); };
    return seconds_ > 0 ? std::max(in(later_) - (earlier_ != nullptr ? in(*earlier_) : 0), 0.0) / seconds_ : 0;
  }

  /// From 0 to 1.
  double share(std::size_t index, std::size_t subtask, std::chrono::nanoseconds SubtaskMetrics::* total) const {
    return std::min(rate(index, subtask, total), 1.0);
  }

  static double number(std::uint64_t count) { return static_cast<double>(count); }
  static double number(std::chrono::nanoseconds time) { return std::chrono::duration<double>(time).count(); }

 private:
  static std::size_t width(const OperatorMetrics& metrics) { return metrics.subtasks.size(); }

  const JobResult* earlier_;
  const JobResult& later_;
  double seconds_;
};

}  // namespace millrace::detail
