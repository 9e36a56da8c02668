#pragma once

#include <millrace/operators/formats/iso_time.hpp>
#include <millrace/operators/formats/time_options.hpp>

#include <absl/time/time.h>

#include <optional>

namespace millrace::detail {

Moment to_moment(absl::Time time);

/// Abseil's ParseTime, in the plain locale, for finite times.
std::optional<absl::Time> parse_time_as(const std::string& format, std::string_view text, absl::TimeZone zone);

/// The user's time.format. Abseil reads some conversions only to ignore them, so each of those is checked here, or has
/// the format refused.
class TimeFormat {
 public:
  /// Throws Error if the format would not give the right time.
  explicit TimeFormat(const TimeOptions& options);

  /// Throws MalformedRecord.
  Moment parse(std::string_view text, absl::TimeZone zone) const;

 private:
  absl::Time in_named_zone(std::string_view text, absl::Time local, absl::TimeZone zone) const;

  std::string format_;
  std::string year_;  // Goes before each text, if the user's format has none.
  bool names_zone_ = false;
};

}  // namespace millrace::detail
