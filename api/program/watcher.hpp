#pragma once

#include <millrace/api/program/progress_line.hpp>
#include <millrace/engine/job/execution.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace millrace::detail {

/// A thread that shows the progress of a program's jobs, and answers Ctrl-C and SIGTERM: the first stops them, the
/// second cancels them, and the third, or one that finds no job running, ends the process as usual.
class Watcher {
 public:
  /// `request` is what the first signal makes.
  explicit Watcher(JobControl::Request request);
  ~Watcher();

  void watch(std::shared_ptr<Execution> job);

  /// Among them is every one that the program has not waited for.
  std::vector<std::shared_ptr<Execution>> jobs();

  /// Whether a signal made a job end without its whole result.
  bool interrupted();

  void erase_progress();

 private:
  std::vector<std::shared_ptr<Execution>> running_jobs();
  void await_signal();
  void on_signal(int signal);
  void await_tick();

  JobControl::Request request_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Execution>> jobs_;
  std::vector<std::shared_ptr<Execution>> signalled_;
  int signals_seen_ = 0;
  ProgressLine progress_;
  boost::asio::io_context events_;
  boost::asio::signal_set signals_;
  boost::asio::steady_timer ticks_{events_};
  std::thread thread_;
};

}  // namespace millrace::detail
