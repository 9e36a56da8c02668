#pragma once

#include <atomic>
#include <thread>

namespace millrace::detail {

/// Half the cost of a mutex when nobody else wants it. It is held for a few instructions at a time.
class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      for (int spins = 0; held_.load(std::memory_order_relaxed); ++spins) {
        if (spins > 200) std::this_thread::yield();
      }
    }
  }

  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

}  // namespace millrace::detail
