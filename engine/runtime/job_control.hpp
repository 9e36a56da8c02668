#pragma once

#include <millrace/engine/base/record.hpp>
#include <millrace/engine/batch/end.hpp>
#include <millrace/engine/io/logger.hpp>
#include <millrace/engine/metrics/job_result.hpp>
#include <millrace/engine/runtime/alignment.hpp>
#include <millrace/engine/runtime/directives.hpp>
#include <millrace/engine/runtime/settings.hpp>
#include <millrace/engine/runtime/state_budget.hpp>
#include <millrace/engine/runtime/watermark_leaps.hpp>

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <stop_token>
#include <vector>

namespace millrace::detail {

/// What operators leave to be done if the whole job succeeds, by Step::id. Those furthest downstream come first, so
/// that a source commits its last position only when all its output is published.
using Publications = std::multimap<std::size_t, std::function<void()>, std::greater<>>;

/// How many of a deployment's subtasks have got how far.
struct Tally {
  using Stage = std::size_t Tally::*;

  std::size_t subtasks = 0;
  std::size_t opened = 0;
  std::size_t saved = 0;  ///< For the latest barrier.
  std::size_t finished = 0;
  std::size_t left = 0;
};

/// How things have gone in one process, or in all.
struct Outcome {
  End end = End::complete;
  bool unread_input = false;  ///< A finite input was left unread, so nothing at all is published.
  bool halted = false;

  MILLRACE_SAVED_FIELDS(Outcome, end, unread_input, halted)
};

/// Hears of what happens to a job in this process, to tell its other processes. It is called with no lock held.
class Relay {
 public:
  enum class Event : std::uint8_t { requested, cancelled, failed, phase_changed, barrier_raised, barrier_completed };

  virtual ~Relay() = default;

  /// How many it counts in each tally, beside this process's subtasks.
  virtual std::size_t members() const = 0;

  virtual void hear(Event event) = 0;
  virtual void reached(Tally::Stage /*stage*/) {}
};

/// What a job's subtasks see of it: what they are to do, and where they report. JobDriver is the other side.
///
/// Threads: any, once the workers have started.
class JobControl {
 public:
  enum class Request : std::uint8_t { none, stop, drain };

  explicit JobControl(JobSettings settings) : settings_(std::move(settings)), logger_(settings_.log_level) {}

  const JobSettings& settings() const { return settings_; }
  const Logger& logger() const { return logger_; }
  Alignment& alignment() { return alignment_; }
  WatermarkLeaps& watermark_leaps() { return watermark_leaps_; }
  StateBudget& state_budget() { return state_budget_; }

  const Directives& directives() const { return directives_; }
  Request requested() const { return request_.load(std::memory_order_acquire); }
  const std::atomic<bool>& halted() const { return halted_; }
  std::stop_token stop_token() const { return token_of(stop_source_); }
  std::stop_token cancel_token() const { return token_of(cancel_source_); }

  /// Take this token before looking at the directives. It is signalled by any stop, barrier, commit or suspension that
  /// they did not show.
  std::stop_token interruption() const { return token_of(interruption_); }
  void interrupt_sources() { interrupt(std::unique_lock(mutex_)); }

  /// Halts every subtask. Only the first failure is kept.
  void fail(std::exception_ptr error);

  /// Adds to the job's outcome, and to what it publishes if it succeeds.
  void report(const Outcome& outcome, Publications publications = {});

  /// One more subtask has reached the stage. In one process with no checkpoints, the last to leave publishes the job's
  /// output and settles its status.
  void count(Tally::Stage stage);

 protected:
  /// The worst of what has happened so far, or as it stood when the output was published.
  Outcome outcome() const;

  /// Call these in order, once every subtask has left. publish() does nothing unless the job has succeeded, and
  /// settle() fixes the status, which ends wait().
  void publish();
  void settle();

  void halt();
  void wake_workers();
  void tell(Relay::Event event) const;
  void interrupt(std::unique_lock<std::mutex> lock);
  std::stop_token token_of(const std::stop_source& source) const;

  const JobSettings settings_;
  const Logger logger_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Relay* relay_ = nullptr;
  Alignment alignment_;
  WatermarkLeaps watermark_leaps_;
  StateBudget state_budget_{settings_.state_limit};
  alignas(64) std::atomic<bool> halted_{false};
  std::atomic<Request> request_{Request::none};
  Directives directives_;

  alignas(64) mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Signal*> workers_;
  std::stop_source stop_source_;
  std::stop_source cancel_source_;
  std::stop_source interruption_;
  Tally tally_;
  Outcome outcome_;  // Its `halted` is unused: see halted_.
  std::optional<Outcome> published_;
  Publications publications_;
  std::exception_ptr error_;
  JobStatus status_ = JobStatus::running;
  std::chrono::nanoseconds duration_{};
};

/// The side of a JobControl that steers the job, for its Execution and what that owns. Threads: any.
class JobDriver final : public JobControl {
 public:
  using JobControl::directives;
  using JobControl::JobControl;
  using JobControl::outcome;
  using JobControl::publish;
  using JobControl::settle;

  Directives& directives() { return directives_; }

  /// For a job in several processes. Call it before any worker starts.
  void set_relay(Relay* relay) { relay_ = relay; }

  /// Call it when no worker is running, before the next ones start or the last ones are destroyed.
  void set_workers(std::vector<Signal*> workers, std::size_t subtasks);

  /// Asks the sources to end. The first request stands.
  void request(Request request);

  /// Halts every subtask, and rules out a restart.
  void cancel();

  std::exception_ptr error() const;
  void replace_error(std::exception_ptr error);

  void set_phase(Directives::Phase phase);
  void raise_barrier(CheckpointNumber number, std::shared_ptr<PendingCheckpoint> pending);
  void complete_barrier(std::vector<CheckpointNumber> safe);

  /// Asks the subtasks to leave, with their operators open. Returns false if the job is ending.
  bool suspend();

  /// Once every subtask has left after a failure: waits for `delay`, and clears the failure so that the job can
  /// restart. Returns false, with the failure kept, as soon as the job is asked to end.
  bool begin_again(Clock::duration delay);

  /// Clears the failure at once, unless the job is cancelled. A pending stop or drain is kept.
  void forget_failure();

  /// Returns whether every subtask has reached the stage. It gives up at the deadline, or when the job halts.
  bool await(Tally::Stage stage, Clock::time_point deadline = kNever);

  /// Waits for a stage that every subtask reaches, however the job ends.
  void await_all(Tally::Stage stage);

  JobStatus status() const;
  std::chrono::nanoseconds elapsed() const;

  /// Waits for the job's end. Returns the failure, if there was one.
  std::exception_ptr wait();

 private:
  void reset(const std::unique_lock<std::mutex>& lock);

  bool cancelled_ = false;
};

}  // namespace millrace::detail
