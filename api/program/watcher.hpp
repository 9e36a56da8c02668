#pragma once

#include <millrace/api/job.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

namespace millrace::detail {

/// A thread that answers Ctrl-C and SIGTERM for a program's jobs: the first stops them, the second cancels them, and
/// the third, or one that finds no job running, ends the process as usual.
class Watcher {
 public:
  Watcher();
  ~Watcher();

  void watch(const Job& job);
  std::vector<Job> jobs() const;
  bool signalled() const { return signals_seen_ > 0; }

 private:
  void await_signal();
  void on_signal(int signal);

  mutable std::mutex mutex_;
  std::vector<Job> jobs_;
  std::atomic<int> signals_seen_{0};
  boost::asio::io_context events_;
  boost::asio::signal_set signals_;
  std::thread thread_;
};

}  // namespace millrace::detail
