#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace millrace::detail {

/// Returns false if `interrupt` cut the sleep short.
inline bool sleep_for(std::chrono::microseconds time, const std::stop_token& interrupt) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, interrupt, time, [] { return false; });
  return !interrupt.stop_requested();
}

}  // namespace millrace::detail
