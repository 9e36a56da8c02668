#pragma once

#include <millrace/api/web/http_server.hpp>
#include <millrace/api/web/job_json.hpp>
#include <millrace/engine/metrics/job_monitor.hpp>
#include <millrace/engine/runtime/signal.hpp>

#include <condition_variable>
#include <deque>
#include <mutex>

namespace millrace::detail {

/// The web page and the endpoints, for the latest job of one environment. Threads: any.
class Dashboard final : public JobMonitor {
 public:
  /// Throws Error if it cannot listen there.
  explicit Dashboard(const WebOptions& options);

  const HttpServer& server() const { return server_; }

  void announce(const std::string& name) override;
  void refuse(const std::string& error) override;
  void follow(const void* job, std::function<JobResult()> metrics) override;
  void forget(const void* job) override;

  /// Before the program exits: gives a page that is open a moment to learn how the job ended. A page that was opened
  /// for an earlier run may not have asked yet, so a server that has only just started waits too.
  void let_page_catch_up();

 private:
  Reply answer(std::string_view path);
  Reply answer_with_metrics(std::string_view path);
  void take_sample();
  JobResult current() const { return metrics_ ? metrics_() : last_; }

  std::mutex mutex_;
  std::condition_variable page_served_;
  const void* job_ = nullptr;
  std::function<JobResult()> metrics_;
  JobResult last_;                // Of a job that has gone, or has not started.
  std::deque<JobResult> recent_;  // A second apart. Rates are measured from the oldest.
  std::deque<Moment> history_;
  StallDetector detector_;
  std::optional<Timestamp> started_;  // Nothing before the first job.
  Clock::time_point last_served_ = Clock::now();
  HttpServer server_;
};

}  // namespace millrace::detail
