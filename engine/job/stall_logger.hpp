#pragma once

#include <millrace/engine/metrics/job_result.hpp>
#include <millrace/engine/runtime/job_control.hpp>
#include <millrace/engine/runtime/signal.hpp>

#include <functional>
#include <stop_token>
#include <thread>

namespace millrace::detail {

/// Warns, once for each input, when it has held windows back for a minute of the job's clock.
///
/// It samples the metrics every few seconds on a thread of its own, since the job's threads may all be waiting for
/// that very input.
class StallLogger {
 public:
  /// `job` must outlive it, and `metrics` is called until it is destroyed.
  StallLogger(const JobControl& job, std::function<JobResult()> metrics);
  StallLogger(const StallLogger&) = delete;
  StallLogger& operator=(const StallLogger&) = delete;
  ~StallLogger();

 private:
  void run(const std::stop_token& stop);

  const JobControl& job_;
  std::function<JobResult()> metrics_;
  Signal signal_{false};
  std::jthread thread_;
};

}  // namespace millrace::detail
