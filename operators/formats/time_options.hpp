#pragma once

#include <string>

namespace millrace {

/// How a reader takes times. Neither `TZ` nor the locale plays any part.
struct TimeOptions {
  /// In strptime's notation, such as `%d/%m/%Y %H:%M`, or `%s` for epoch seconds. Without one, a time may be ISO 8601,
  /// epoch milliseconds, or another spelling that has only one meaning.
  std::string format{};

  /// Where a time with no zone of its own was taken, such as `Europe/Paris`. The default is UTC.
  std::string zone{};
};

}  // namespace millrace
