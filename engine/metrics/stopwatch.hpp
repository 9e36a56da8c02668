#pragma once

#include <millrace/engine/runtime/signal.hpp>

#include <atomic>
#include <utility>

namespace millrace::detail {

/// Time that one thread adds up, and any thread reads, with the stretch that is still running.
class TimeAccount {
 public:
  std::chrono::nanoseconds total() const {
    const std::int64_t word = word_.load(std::memory_order_acquire);
    return std::chrono::nanoseconds((word >> 1) + ((word & kRunning) != 0 ? count_of(Clock::now()) : 0));
  }

  void add(std::chrono::nanoseconds time) { change(2 * time.count()); }
  void start(Clock::time_point now) { change(kRunning - 2 * count_of(now)); }
  void stop(Clock::time_point now) { change(2 * count_of(now) - kRunning); }

 private:
  static constexpr std::int64_t kRunning = 1;

  static std::int64_t count_of(Clock::time_point time) {
    return std::chrono::nanoseconds(time.time_since_epoch()).count();
  }
  void change(std::int64_t by) { word_.store(word_.load(std::memory_order_relaxed) + by, std::memory_order_release); }

  // One word, so that a reader needs no lock: twice the total, less the start while it runs, and the flag.
  std::atomic<std::int64_t> word_{0};
};

/// Charges each moment of a subtask's time to one account. Threads: that subtask.
class Stopwatch {
 public:
  /// From now on. Returns the account that was being charged. Either may be null.
  TimeAccount* charge(TimeAccount* account) {
    if (account == current_) return current_;
    changed_ = Clock::now();
    if (current_ != nullptr) current_->stop(changed_);
    if (account != nullptr) account->start(changed_);
    return std::exchange(current_, account);
  }

  /// Charges an account for as long as it lives, and then the earlier one again.
  class Lap {
   public:
    Lap(Stopwatch& stopwatch, TimeAccount* account) : stopwatch_(stopwatch), earlier_(stopwatch.charge(account)) {}
    Lap(const Lap&) = delete;
    Lap& operator=(const Lap&) = delete;
    ~Lap() { stopwatch_.charge(earlier_); }

   private:
    Stopwatch& stopwatch_;
    TimeAccount* earlier_;
  };

  /// A recent time, which costs no look at the clock.
  Clock::time_point last_change() const { return changed_; }

 private:
  TimeAccount* current_ = nullptr;
  Clock::time_point changed_;
};

}  // namespace millrace::detail
