#pragma once

#include <millrace/engine/runtime/alignment.hpp>
#include <millrace/engine/runtime/channel.hpp>
#include <millrace/engine/runtime/job_result.hpp>
#include <millrace/engine/runtime/logger.hpp>
#include <millrace/engine/runtime/settings.hpp>
#include <millrace/engine/runtime/state_budget.hpp>

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <stop_token>
#include <vector>

namespace millrace::detail {

/// What a subtask leaves to be done if the whole job succeeds.
struct Publications {
  std::vector<std::function<void()>> outputs;
  std::vector<std::function<void()>> commits;  ///< Run after all outputs, unless records are `held_back`.
  bool held_back = false;

  void absorb(Publications&& other);
};

/// What a job's subtasks and its owner share: requests to end, the first failure, and the outcome.
///
/// Threads: any, once the workers have started.
class JobControl {
 public:
  enum class Request : std::uint8_t { none, stop, drain };

  explicit JobControl(JobSettings settings) : settings_(std::move(settings)), logger_(settings_.log_level) {}

  const JobSettings& settings() const { return settings_; }
  const Logger& logger() const { return logger_; }

  Alignment& alignment() { return alignment_; }
  StateBudget& state_budget() { return state_budget_; }

  /// Call both before any worker starts.
  void add_worker(Signal& signal) { workers_.push_back(&signal); }
  void add_subtask() { ++running_subtasks_; }

  /// Asks the sources to end. The first request stands.
  void request(Request request);
  Request requested() const { return request_.load(std::memory_order_acquire); }

  /// Both halt every subtask. Only the first failure is kept.
  void cancel();
  void fail(std::exception_ptr error);

  const std::atomic<bool>& halted() const { return halted_; }
  std::stop_token stop_token() const { return stop_source_.get_token(); }
  std::stop_token cancel_token() const { return cancel_source_.get_token(); }

  /// A finite input was left unread, so nothing at all is published.
  void note_unread_input();

  /// The last subtask to report publishes the job's output and settles its status.
  void subtask_ended(End end, Publications publications);

  JobStatus status() const;
  std::chrono::nanoseconds elapsed() const;

  /// Returns the failure, if there was one.
  std::exception_ptr wait();

 private:
  void wake_workers();
  void conclude();

  const JobSettings settings_;
  const Logger logger_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Alignment alignment_;
  StateBudget state_budget_{settings_.state_limit};
  std::vector<Signal*> workers_;
  std::stop_source stop_source_;
  std::stop_source cancel_source_;
  alignas(64) std::atomic<bool> halted_{false};
  std::atomic<Request> request_{Request::none};

  alignas(64) mutable std::mutex mutex_;
  std::condition_variable concluded_;
  std::size_t running_subtasks_ = 0;
  End end_ = End::complete;
  bool unread_input_ = false;
  Publications publications_;
  std::exception_ptr error_;
  JobStatus status_ = JobStatus::running;
  std::chrono::nanoseconds duration_{};
};

}  // namespace millrace::detail
