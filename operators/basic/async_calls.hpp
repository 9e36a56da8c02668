#pragma once

#include <millrace/engine/runtime/operator.hpp>

#include <atomic>
#include <chrono>
#include <deque>
#include <exception>
#include <memory>

namespace millrace {

/// The limits of map_async().
struct AsyncOptions {
  std::size_t capacity = 100;  ///< The most calls in flight, counting those that wait for an earlier one.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);  ///< A call that takes longer fails the job.
};

namespace detail {

class AsyncHub;

/// One call to an outside service. The operator and whoever answers share it.
struct AsyncCall {
  virtual ~AsyncCall() = default;

  /// The first answer stands. Whoever gets true from claim() stores theirs, and then calls announce().
  bool claim() { return !claimed.exchange(true, std::memory_order_relaxed); }
  void announce();
  void fail(std::exception_ptr failure);

  /// Runs `task` on the operator's pool of threads. What it throws fails the call.
  static void run(const std::shared_ptr<AsyncCall>& call, std::function<void()> task);

  std::shared_ptr<AsyncHub> hub;
  std::uint64_t number = 0;
  RowMetadata metadata{};
  std::vector<Tick> ticks_after;
  std::string input;  ///< Encoded, if the job takes checkpoints.
  std::chrono::steady_clock::time_point deadline;
  std::atomic<bool> claimed{false};
  std::atomic<bool> answered{false};
  std::atomic<bool> is_awaited{false};  ///< An answer that comes before this is set needs to wake no one.
  std::exception_ptr error;
};

/// A call that was in flight at a checkpoint, and is made again after a restore.
template <class T>
struct SavedCall {
  RowMetadata label;  ///< The name is part of the stored format.
  std::vector<Tick> ticks_after;
  T input;

  MILLRACE_SAVED_FIELDS(SavedCall, label, ticks_after, input)
};

/// An operator's calls in flight, oldest first. Threads: its subtask alone.
class AsyncCalls {
 public:
  AsyncCalls(OperatorContext& context, const AsyncOptions& options);
  AsyncCalls(const AsyncCalls&) = delete;
  AsyncCalls& operator=(const AsyncCalls&) = delete;
  ~AsyncCalls() { abandon(); }

  bool empty() const { return calls_.empty(); }
  bool full() const { return calls_.size() == options_.capacity; }

  /// Call the one before the function is given the call, and the other after.
  void add(std::shared_ptr<AsyncCall> call, RowMetadata metadata);
  void await_newest();

  /// Passes the tick on once the calls before it are answered.
  void add(const Tick& tick);

  /// Passes the tick on now.
  void pass(const Tick& tick);

  /// Saves the calls as `schema`, that of a vector of SavedCall.
  void save(Snapshot& snapshot, Schema schema) const;

  void restore(const Restored& restored);

  /// Passes on the watermark that the restored calls came after.
  void start();

  /// The oldest call, if it has been answered. Throws what failed it, or Error if its time is up.
  std::shared_ptr<AsyncCall> pop_answered();

  /// Waits until pop_answered() has something to say.
  void await_oldest();

  /// Ignores any further answers, and waits for tasks that are running on the pool.
  void abandon();

 private:
  OperatorContext& context_;
  AsyncOptions options_;
  std::shared_ptr<AsyncHub> hub_;
  std::deque<std::shared_ptr<AsyncCall>> calls_;
  std::uint64_t started_ = 0;
  Millis watermark_ = kStartOfTime;  // The last that was passed on.
};

}  // namespace detail
}  // namespace millrace
