#pragma once

#include <millrace/operators/formats/epoch_time.hpp>
#include <millrace/operators/formats/time_format.hpp>

#include <optional>
#include <string_view>

namespace millrace::detail {

/// Throws Error if there is no such zone.
absl::TimeZone load_zone(const std::string& name);

/// Reads times as a reader's options say. Each call throws MalformedRecord. Threads: one at a time.
class TimeParser {
 public:
  /// Throws Error if the options make no sense.
  explicit TimeParser(const TimeOptions& options);

  /// The result lasts until the next call. It is a reference because copying a value that was just stored stalls the
  /// processor.
  const Moment& parse(std::string_view text) {
    if (format_) return moment_ = parse_stated(text);
    const IsoTime found = parse_iso_time(text, moment_);
    if (found == IsoTime::no) return moment_ = parse_loosely(text);
    return zone_ && found == IsoTime::without_zone ? moment_ = in_zone(moment_) : moment_;
  }

  Moment from_number(std::int64_t number);

 private:
  Moment parse_stated(std::string_view text) const;
  Moment in_zone(Moment shown) const;
  Moment parse_loosely(std::string_view text);

  std::optional<TimeFormat> format_;
  std::optional<absl::TimeZone> zone_;
  EpochTime epoch_;
  std::size_t likely_spelling_ = 0;
  Moment moment_;
};

}  // namespace millrace::detail
