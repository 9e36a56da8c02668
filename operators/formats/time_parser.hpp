#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace millrace::detail {

struct Moment {
  std::chrono::sys_seconds seconds;
  std::chrono::nanoseconds fraction{};
};

Moment from_epoch_milliseconds(std::int64_t milliseconds);

/// Reads ISO 8601, with a space or `T`, and with or without seconds, a fraction and a zone; or epoch milliseconds.
/// Throws MalformedRecord.
Moment parse_time(std::string_view text);

}  // namespace millrace::detail
