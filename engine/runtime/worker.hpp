#pragma once

#include <millrace/engine/runtime/signal.hpp>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

namespace millrace::detail {

/// For a thread of ours. A write to a closed pipe or past the file size limit then fails with an error, and does not
/// kill the host.
void block_write_signals();

enum class Progress : std::uint8_t { worked, idle, finished };

/// Something that a worker runs, a little at a time.
class Task {
 public:
  virtual ~Task() = default;

  /// After `idle`, the task is stepped again once its worker's signal is notified, or at its deadline.
  virtual Progress step() noexcept = 0;
  virtual Clock::time_point deadline() const = 0;
};

/// Something that workers see to after each round of their tasks.
class Poller {
 public:
  virtual ~Poller() = default;

  /// `worked` says whether a task has. Returns whether the worker should stay awake.
  virtual bool run(bool worked) = 0;
};

/// Runs its tasks in turn, and parks when none has work.
///
/// One thread at a time leads the worker. A task that must wait in mid-step keeps that thread and passes the lead to a
/// spare one, so no operator has to be resumable. When its step ends, the thread becomes a spare itself.
class Worker {
 public:
  /// A task's place in the worker.
  class Slot {
   public:
    explicit Slot(Worker& worker) : worker_(worker) {}

    void assign(Task& task) { task_ = &task; }
    Signal& signal() const { return worker_.signal_; }

    /// Called by the task, from within step(), before it waits.
    void step_aside();

   private:
    friend Worker;
    enum class State : std::uint8_t { ready, aside, finished };

    Worker& worker_;
    Task* task_ = nullptr;
    std::atomic<State> state_{State::ready};
  };

  /// `job`, the address of its settings, identifies the job to current_job(). `poller` may be null.
  Worker(const void* job, bool spin, Poller* poller) : job_(job), poller_(poller), signal_(spin) {}

  /// Slots added later are stepped first, so that downstream stages make room before upstream ones fill it.
  Slot& add_slot() { return slots_.emplace_front(*this); }

  Signal& signal() { return signal_; }

  /// Throws std::system_error if no thread can be started.
  void start();

  /// Stands in for start() on the calling thread, and returns when every task has finished.
  void serve();

  /// For a worker that has no thread. Returns whether any task did something.
  bool step_each_task();

  /// Call only after every task has finished.
  void join();

  /// The job that the calling thread works for, if any.
  static const void* current_job();

 private:
  bool take_lead();
  void pass_lead();
  void lead();
  void add_thread();

  const void* job_;
  Poller* poller_;
  Signal signal_;
  std::deque<Slot> slots_;
  std::atomic<std::size_t> finished_{0};

  std::mutex mutex_;
  std::condition_variable spares_wake_;
  std::vector<std::thread> threads_;
  int spares_ = 0;
  bool lead_vacant_ = true;
  bool done_ = false;
};

}  // namespace millrace::detail
