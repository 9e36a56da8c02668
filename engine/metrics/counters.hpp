#pragma once

#include <millrace/engine/batch/batch.hpp>
#include <millrace/engine/metrics/stopwatch.hpp>
#include <millrace/engine/metrics/user_metrics.hpp>

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>

namespace millrace::detail {

/// A value that one thread writes, and any thread reads, at the cost of a plain one.
template <class T>
class Shown {
 public:
  explicit Shown(T value = {}) : value_(value) {}

  T get() const { return value_.load(std::memory_order_relaxed); }
  void set(T value) { value_.store(value, std::memory_order_relaxed); }
  void add(T more) { set(get() + more); }

 private:
  std::atomic<T> value_;
};

using Count = Shown<std::uint64_t>;

/// A figure that is worked out only when someone looks, from things that may go away. Threads: any.
class Probe {
 public:
  void set(std::function<double()> measure) {
    const std::scoped_lock lock(mutex_);
    measure_ = std::move(measure);
  }

  double get() const {
    const std::scoped_lock lock(mutex_);
    return measure_ ? measure_() : 0;
  }

 private:
  mutable std::mutex mutex_;
  std::function<double()> measure_;
};

/// Whether a stream holds time back.
enum class Flow : std::uint8_t { active, idle, ended };

/// A copy of one instance's Counters.
struct Reading {
  SubtaskMetrics metrics{};
  Flow flow = Flow::active;
  bool is_held_back = false;  ///< At this moment.
  std::optional<Millis> slowest_partition{};

  MILLRACE_SAVED_FIELDS(Reading, metrics, flow, is_held_back, slowest_partition)
};

/// What one instance of an operator shows to the rest of the job.
struct alignas(64) Counters {
  static constexpr std::int64_t kNone = -1;

  /// Goes on from the totals of an instance that has stopped.
  void absorb(const Counters& other);

  /// Follows the ticks of a batch.
  void note_time(std::span<const Tick> ticks);

  Reading read() const;

  Count records_in;
  Count records_out;
  Count malformed;
  Count late;
  Count unmatched;
  Count bytes_sent;
  bool warned_of_lateness = false;

  /// For a source: it has records in hand, or is not allowed to read. So its silence does not mean that it is idle.
  std::atomic<bool> has_work{false};

  Shown<bool> is_open;  ///< From its opening until its input ends, or it is closed.

  TimeAccount busy;
  TimeAccount idle;  ///< This and the next two are the subtask's, and are kept by its first operator.
  TimeAccount held_back;
  Probe queue_fill;

  Count keys;
  Count table_bytes;
  Count other_state_bytes;

  Shown<Millis> watermark{kStartOfTime};
  Shown<Flow> flow;
  Shown<Millis> slowest_partition{kNone};
  Shown<std::int64_t> lag{kNone};
  UserMetrics user;

  /// If its state cannot be given to another number of instances: why, and what to do.
  std::atomic<const char*> pinned{nullptr};
};

}  // namespace millrace::detail
