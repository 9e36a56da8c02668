#pragma once

#include <millrace/engine/base/time.hpp>

#include <atomic>
#include <functional>
#include <map>
#include <mutex>

namespace millrace {

/// Processing time that moves only when it is told to, for tests. Give it to Environment::set_clock(). Any thread may
/// use it.
class ManualClock {
 public:
  /// By default it starts in 1970.
  explicit ManualClock(Timestamp start = {}) : now_(detail::to_millis(start)) {}

  /// It never goes back.
  Timestamp now() const { return detail::to_timestamp(now_.load(std::memory_order_acquire)); }

  /// Timers and windows that fall due then fire soon after.
  void advance(Duration span);

  /// For the engine: calls `wake` after each advance, until unsubscribed.
  void subscribe(const void* subscriber, std::function<void()> wake);
  void unsubscribe(const void* subscriber);

 private:
  std::atomic<detail::Millis> now_;
  std::mutex mutex_;
  std::map<const void*, std::function<void()>> subscribers_;
};

}  // namespace millrace
