#include <millrace/operators/formats/epoch_time.hpp>

#include <millrace/engine/base/configuration.hpp>
#include <millrace/operators/formats/values.hpp>

#include <cmath>

namespace millrace::detail {
namespace {

using namespace std::chrono;

constexpr std::int64_t kNanosecondsPerSecond = 1'000'000'000;

// The seconds from 1970 to these years. In another unit than milliseconds, a time is expected to lie between them.
constexpr std::uint64_t kYear1980 = 315'532'800;
constexpr std::uint64_t kYear2286 = 10'000'000'000;

template <class Count>
Moment moment_of(Count count, std::int64_t per_second) {
  const Count behind = count % per_second < 0 ? 1 : 0;
  const auto rest = static_cast<std::int64_t>(count % per_second + behind * per_second);
  const Count whole = count / per_second - behind;
  if (whole != static_cast<std::int64_t>(whole)) throw_time_out_of_range();
  return {sys_seconds(seconds(static_cast<std::int64_t>(whole))),
          nanoseconds(rest * (kNanosecondsPerSecond / per_second))};
}

/// The format in which the digits spell a date from 1900 to 2099, and perhaps a time of day. Otherwise empty.
std::string_view format_spelt_by(std::uint64_t number) {
  constexpr std::string_view kFormat = "%Y%m%d%H%M%S";
  constexpr std::uint64_t kFirstDate = 1900'00'00;
  constexpr std::uint64_t kLastDate = 2099'12'31;
  std::size_t length = 6;
  for (; number >= 100 * kFirstDate && length < kFormat.size(); number /= 100, length += 2) {
    if (number % 100 >= (number / 100 <= kLastDate ? 24 : 60)) return {};
  }
  if (number < kFirstDate || number > kLastDate) return {};
  const auto digits = static_cast<int>(number);
  return (year(digits / 10'000) / (digits / 100 % 100) / (digits % 100)).ok() ? kFormat.substr(0, length) : "";
}

[[gnu::noinline]] void require_milliseconds(std::int64_t count, std::string_view text) {
  const auto size = count < 0 ? -static_cast<std::uint64_t>(count) : static_cast<std::uint64_t>(count);
  const auto refuse = [&](std::string_view likely, std::string_view option) {
    throw MisreadInput("{} looks like {}. Set the option {}, or time.unit to 1ms if it counts milliseconds.",
                       text.empty() ? std::to_string(count) : text, likely, option);
  };
  const std::string_view format = count > 0 ? format_spelt_by(size) : "";
  if (!format.empty()) refuse("a date", fmt::format("time.format to \"{}\"", format));
  if (size >= kYear1980 && size < kYear2286) refuse("seconds since 1970", "time.unit to 1s");
  if (size >= kYear1980 * kNanosecondsPerSecond) refuse("nanoseconds since 1970", "time.unit to 1ns");
  if (size >= kYear1980 * 1'000'000) refuse("microseconds since 1970", "time.unit to 1us");
}

/// From 1979 to the year 2572, where no number spells a date or is likely in another unit.
bool is_usual(std::int64_t milliseconds) {
  return milliseconds >= 3000'00'00'00'00 && milliseconds < 1900'00'00'00'00'00;
}

}  // namespace

EpochTime::EpochTime(std::optional<nanoseconds> unit) : unit_(unit) {
  if (unit && *unit <= nanoseconds(0)) throw Error("the option time.unit must be above zero, such as 1s.");
}

Moment EpochTime::from_count(std::int64_t count) const {
  if (unit_ == seconds(1)) return {sys_seconds(seconds(count))};
  if (unit_) return moment_of(__int128_t{count} * unit_->count(), kNanosecondsPerSecond);
  if (!is_usual(count)) require_milliseconds(count, {});
  return moment_of(count, 1000);
}

std::optional<Moment> EpochTime::parse(std::string_view text) const {
  std::int64_t whole = 0;
  if (parse_setting(text, whole)) return from_count(whole);
  // This is how a time is written whose year has more than four digits.
  if (text.ends_with("ms") && parse_setting(text.substr(0, text.size() - 2), whole)) return moment_of(whole, 1000);
  // Its 64 bits keep a time's nanoseconds on x86, and on Arm it has more.
  long double number = 0;
  if (!parse_setting(text, number) || !(std::abs(number) < 0x1p63L)) return std::nullopt;
  whole = static_cast<std::int64_t>(number);
  const long double fraction = number - static_cast<long double>(whole);
  if (fraction == 0) return from_count(whole);
  if (!unit_ && !is_usual(whole)) {
    require_milliseconds(whole, text);
    throw MisreadInput("{} has a fraction, and so hardly counts milliseconds. Set the option time.unit, such as to 1s.",
                       excerpt(text));
  }
  const std::int64_t unit = unit_.value_or(milliseconds(1)).count();
  return moment_of(__int128_t{whole} * unit + std::llround(fraction * static_cast<long double>(unit)),
                   kNanosecondsPerSecond);
}

}  // namespace millrace::detail
