#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace millrace::detail {

struct Moment {
  std::chrono::sys_seconds seconds;
  std::chrono::nanoseconds fraction{};
};

enum class IsoTime : std::uint8_t {
  no,
  without_zone,  ///< The moment is what the clock showed, as if it stood in UTC.
  with_zone,
};

/// Reads an ISO 8601 date, with or without a time, seconds, a fraction and a zone. A space may stand for the `T`.
/// It is written by hand because Abseil's parser takes ten times as long.
IsoTime parse_iso_time(std::string_view text, Moment& moment);

}  // namespace millrace::detail
