#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace millrace::detail {

struct Moment {
  std::chrono::sys_seconds seconds;
  std::chrono::nanoseconds fraction{};
  bool has_zone = false;  ///< If not, `seconds` is what the clock showed, as if it stood in UTC.
};

/// Reads an ISO 8601 date, with or without a time, seconds, a fraction and a zone. A space may stand for the `T`.
/// It is written by hand because Abseil's parser takes ten times as long.
std::optional<Moment> parse_iso_time(std::string_view text);

}  // namespace millrace::detail
