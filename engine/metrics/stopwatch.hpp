#pragma once

#include <millrace/engine/base/cycles.hpp>

#include <atomic>
#include <utility>

namespace millrace::detail {

/// Time that one thread adds up, and any thread reads, with the stretch that is still running.
class TimeAccount {
 public:
  std::chrono::nanoseconds total() const { return duration_of_cycles(cycles()); }
  bool is_running() const { return (word_.load(std::memory_order_relaxed) & kRunning) != 0; }

  void absorb(const TimeAccount& other) { change(2 * other.cycles()); }
  void start(std::int64_t now) { change(kRunning - 2 * now); }
  void stop(std::int64_t now) { change(2 * now - kRunning); }

 private:
  static constexpr std::int64_t kRunning = 1;

  std::int64_t cycles() const {
    const std::int64_t word = word_.load(std::memory_order_acquire);
    return (word >> 1) + ((word & kRunning) != 0 ? cycle_count() : 0);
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
    const std::int64_t now = cycle_count();
    if (current_ != nullptr) current_->stop(now);
    if (account != nullptr) account->start(now);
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

 private:
  TimeAccount* current_ = nullptr;
};

}  // namespace millrace::detail
