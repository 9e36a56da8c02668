#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace millrace::detail {

using Clock = std::chrono::steady_clock;
inline constexpr Clock::time_point kNever = Clock::time_point::max();

/// Tells a worker's threads that something may have changed. It takes a lock only when one of them is asleep.
///
/// It is an event count: a thread reads the epoch, looks for work, and waits if it found none. Any notify() since that
/// reading ends the wait.
class alignas(64) Signal {
 public:
  using Epoch = std::uint32_t;

  /// `spin` suits a job with a core for each worker: a short wait then costs no system call.
  explicit Signal(bool spin) : spin_(spin) {}

  Epoch epoch() const { return state_.load(std::memory_order_acquire) & ~kSleeping; }
  void wait(Epoch epoch, Clock::time_point deadline = kNever);
  void notify();

 private:
  static constexpr Epoch kSleeping = 1;
  static constexpr Epoch kOneNotice = 2;

  bool notified_soon(Epoch epoch) const;

  std::atomic<Epoch> state_{0};
  bool spin_;
  std::mutex mutex_;
  std::condition_variable sleepers_;
};

}  // namespace millrace::detail
