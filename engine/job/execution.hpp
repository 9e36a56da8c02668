#pragma once

#include <millrace/engine/io/fork.hpp>
#include <millrace/engine/metrics/counted_plan.hpp>
#include <millrace/engine/runtime/job_control.hpp>

#include <thread>

namespace millrace::detail {

class CheckpointCoordinator;
class CheckpointStorage;
class Deployment;
class Follower;
class Leader;
class Network;
class RestartBudget;
class StallLogger;

/// One run of a job, from starting its threads to joining them. Any thread may call it.
///
/// It goes through one deployment after another if it is rescaled or restarts. With checkpoints or in several
/// processes, a thread of its own sees the job to its end. Each process has one of these, and rank 0's decides.
class Execution {
 public:
  /// With the caller's, nothing runs outside run_until_idle(), and no subtask may ever have to wait.
  enum class Threads : std::uint8_t { own, callers };

  /// `plan` is the graph's at that parallelism. Throws Error, with no record read and no thread left, if the job is
  /// refused.
  Execution(Graph graph, Plan plan, int parallelism, JobSettings settings, Threads threads = Threads::own);
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;

  /// Cancels the job if it is still running. Logs that, or a failure that nobody has waited for.
  ~Execution();

  JobDriver& control() { return control_; }
  JobResult metrics() const;
  void run_until_idle();

  /// The names of the sources that have not yet ended in this process.
  std::vector<std::string> open_sources() const;

  /// See Job.
  void request(JobControl::Request request);
  void cancel();
  void checkpoint(const std::string& path);
  bool rescale(int parallelism);

  /// Returns once the threads are joined and the job's memory is freed. Throws the job's failure.
  JobResult wait();
  bool awaited() const { return awaited_; }

 private:
  struct PendingRestart {
    std::exception_ptr cause;
    Clock::time_point due;
  };

  void join_ranks();
  void start();
  void launch();
  bool secure_start();
  void deploy();
  void follow();
  void prepare_nodes() const;
  void supervise();
  std::unique_lock<std::mutex> checkpoint_and_restart();
  std::unique_lock<std::mutex> checkpoint_until_end();
  bool restart(RestartBudget& budget, Clock::duration ran_for);
  void show_restart(std::optional<PendingRestart> restart);
  void redeploy(std::unique_ptr<CountedPlan> next, int parallelism);
  void tear_down();
  void release_functions();
  std::exception_ptr join();
  bool heeds_caller() const;
  void require_host_thread(const char* call) const;
  void report_unawaited_end(bool was_halted) const;

  HomeProcess home_ = HomeProcess::current();
  Graph graph_;
  JobDriver control_;
  Threads threads_;
  std::unique_ptr<CheckpointStorage> storage_;          // Null if the job stores no state.
  std::unique_ptr<CheckpointCoordinator> coordinator_;  // Null if it takes no checkpoints, or follows rank 0.

  mutable std::mutex plan_mutex_;  // Guards these four, and the nodes' functions, against metrics().
  std::unique_ptr<CountedPlan> counted_;
  int parallelism_;
  std::optional<std::pair<Readings, CheckpointMetrics>> leaders_figures_;  // For a follower, once the job has ended.
  std::optional<PendingRestart> pending_restart_;

  mutable std::mutex preparing_mutex_;  // Held while the inputs are prepared, which may take a while.

  std::unique_ptr<Network> network_;  // These are null if the job has one process. Otherwise one of the last two is.
  std::unique_ptr<Leader> leader_;
  std::unique_ptr<Follower> follower_;

  std::mutex operation_mutex_;  // Held for a checkpoint, a rescale, a restart or the end.
  std::unique_ptr<Deployment> deployment_;
  std::thread supervisor_;
  std::unique_ptr<StallLogger> stall_logger_;
  std::once_flag joined_;
  std::atomic<bool> awaited_{false};
};

}  // namespace millrace::detail
