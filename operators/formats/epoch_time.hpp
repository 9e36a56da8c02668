#pragma once

#include <millrace/operators/formats/iso_time.hpp>

#include <optional>

namespace millrace::detail {

/// Reads times that are numbers. With no unit they are milliseconds since 1970, and each call throws MisreadInput for a
/// number that is more likely something else.
class EpochTime {
 public:
  /// Throws Error unless a unit is above zero.
  explicit EpochTime(std::optional<std::chrono::nanoseconds> unit);

  Moment from_count(std::int64_t count) const;

  /// Nothing unless the text is a number, such as `1714557600.25`.
  std::optional<Moment> parse(std::string_view text) const;

 private:
  std::optional<std::chrono::nanoseconds> unit_;
};

}  // namespace millrace::detail
