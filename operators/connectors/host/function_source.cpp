#include <millrace/operators/connectors/host/function_source.hpp>

#include <millrace/operators/connectors/sleep.hpp>

#include <algorithm>

namespace millrace::detail {

void Backoff::sleep(const std::stop_token& interrupt) {
  constexpr std::chrono::microseconds kLongest = std::chrono::milliseconds(20);
  // The first few empty calls cost nothing: the source may just be skipping records.
  if (delay_ >= std::chrono::microseconds(16)) sleep_for(delay_, interrupt);
  delay_ = std::min(delay_ + delay_ / 8 + std::chrono::microseconds(1), kLongest);
}

}  // namespace millrace::detail
