#pragma once

#include <millrace/engine/metrics/job_result.hpp>

#include <functional>
#include <string>

namespace millrace::detail {

/// Something outside a job that follows its metrics, and may outlive it.
class JobMonitor {
 public:
  virtual ~JobMonitor() = default;

  /// A job is about to start. follow() or refuse() comes next.
  virtual void announce(const std::string& name) = 0;
  virtual void refuse(const std::string& error) = 0;

  /// Any thread may call `metrics` until forget() has returned for the same `job`.
  virtual void follow(const void* job, std::function<JobResult()> metrics) = 0;
  virtual void forget(const void* job) = 0;
};

}  // namespace millrace::detail
