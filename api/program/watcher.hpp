#pragma once

#include <millrace/api/program/progress_line.hpp>
#include <millrace/engine/io/interrupts.hpp>
#include <millrace/engine/job/execution.hpp>

#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace millrace::detail {

/// A thread that shows the progress of a program's jobs, and answers Ctrl-C and SIGTERM: the first stops a job, the
/// second cancels it, and the third, or one that finds no job running, ends the process as usual. If a job is slow to
/// end, it logs why.
class Watcher {
 public:
  /// `request` is what the first signal makes. Make it just before the first job starts.
  Watcher(JobControl::Request request, Logger logger);
  ~Watcher();

  void watch(std::shared_ptr<Execution> job);

  /// Among them is every one that the program has not waited for.
  std::vector<std::shared_ptr<Execution>> jobs();

  /// Whether a signal made a job end without its whole result.
  bool interrupted();

  void erase_progress();

 private:
  struct Watched {
    bool is_running() const { return job->control().status() == JobStatus::running; }

    std::shared_ptr<Execution> job;
    int signals = 0;
    JobResult reading{};   ///< From the latest signal, or the latest look at what it waits for.
    std::string holdup{};  ///< What has been logged of that.
  };

  void run(const std::stop_token& quit);

  // These need the lock.
  void await_first_job();
  void answer_signal();
  void report_holdup(Watched& watched);
  void show_progress();

  JobControl::Request request_;
  Logger logger_;
  bool shows_progress_ = ProgressLine::possible();
  std::mutex mutex_;
  std::vector<Watched> watched_;  // Empty only until the first job has started.
  bool has_reported_start_ = false;
  ProgressLine progress_;
  Interrupts interrupts_;
  std::jthread thread_;
};

}  // namespace millrace::detail
