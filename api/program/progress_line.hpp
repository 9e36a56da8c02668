#pragma once

#include <millrace/engine/metrics/job_result.hpp>

#include <string>

namespace millrace::detail {

/// A line on stderr that shows how a job is doing, and is drawn over again and again.
class ProgressLine {
 public:
  /// Whether stderr is a terminal that can do that.
  static bool possible();

  void draw(const JobResult& metrics);
  void erase();

 private:
  std::string describe(const JobResult& metrics) const;

  bool drawn_ = false;
  std::uint64_t earlier_records_ = 0;
  std::chrono::nanoseconds earlier_time_{};
};

}  // namespace millrace::detail
