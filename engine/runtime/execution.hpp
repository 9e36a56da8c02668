#pragma once

#include <millrace/engine/runtime/deployment.hpp>

#include <optional>

namespace millrace::detail {

/// One run of a plan, from starting its threads to joining them. Any thread may call it.
class Execution {
 public:
  /// With the caller's, nothing runs outside run_until_idle(), and no subtask may ever have to wait.
  enum class Threads : std::uint8_t { own, callers };

  /// Throws Error, with no thread started, if a node refuses to prepare.
  Execution(Plan plan, JobSettings settings, Threads threads = Threads::own);
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;

  /// Cancels the job if it is still running.
  ~Execution();

  JobControl& control() { return control_; }
  JobResult metrics() const;
  void run_until_idle();

  /// Returns once the threads are joined and the job's memory is freed. Throws the job's failure.
  JobResult wait();
  bool awaited() const { return awaited_; }

 private:
  void prepare_nodes() const;
  void start_workers();
  std::exception_ptr join();
  std::optional<double> progress() const;

  Plan plan_;
  mutable std::mutex nodes_mutex_;  // Guards the nodes' functions, which go when the job is joined.
  JobControl control_;
  Threads threads_;
  JobCounters counters_;
  std::deque<Worker> workers_;
  std::atomic<bool> awaited_{false};
  std::mutex join_mutex_;
  std::optional<Deployment> deployment_;
};

}  // namespace millrace::detail
