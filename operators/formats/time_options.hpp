#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace millrace {

/// How a reader takes times. Neither `TZ` nor the locale plays any part.
struct TimeOptions {
  /// In strptime's notation, such as `%d/%m/%Y %H:%M`. Without one, a time may be ISO 8601, a number, or another
  /// spelling that has only one meaning.
  std::string format{};

  /// Where a time with no zone of its own was taken, such as `Europe/Paris`. The default is UTC.
  std::string zone{};

  /// What a number counts since 1970, such as `1s` or `1us`. Without it, numbers are milliseconds, and one that looks
  /// like anything else stops the job.
  std::optional<std::chrono::nanoseconds> unit{};

  /// The year of every time, for a format that has none.
  std::optional<int> year{};
};

}  // namespace millrace
