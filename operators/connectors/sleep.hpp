#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace millrace::detail {

/// Returns false if `interrupt` cut the sleep short. A source that checkpoints interrupt must keep its `time` from one
/// call to the next, or frequent checkpoints would keep it asleep for ever.
inline bool sleep_until(std::chrono::steady_clock::time_point time, const std::stop_token& interrupt) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, interrupt, time, [] { return false; });
  return !interrupt.stop_requested();
}

inline bool sleep_for(std::chrono::microseconds time, const std::stop_token& interrupt) {
  return sleep_until(std::chrono::steady_clock::now() + time, interrupt);
}

}  // namespace millrace::detail
