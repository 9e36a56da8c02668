#include <millrace/operators/formats/time_parser.hpp>

#include <millrace/engine/core/configuration.hpp>
#include <millrace/engine/core/scope_exit.hpp>

#include <absl/strings/str_replace.h>

#include <clocale>
#include <vector>

namespace millrace::detail {
namespace {

using namespace std::chrono;

struct Spelling {
  std::string format;
  std::string rival{};  ///< The same with day and month swapped, where people write both.
};

const std::vector<Spelling>& loose_spellings() {
  static const std::vector<Spelling> spellings = [] {
    std::vector<Spelling> dates{{"%E4Y-%m-%d"},
                                {"%E4Y/%m/%d"},
                                {"%d.%m.%E4Y"},
                                {"%d %b %E4Y"},
                                {"%d-%b-%E4Y"},
                                {"%b %d, %E4Y"},
                                {"%b %d %E4Y"},
                                {"%a, %d %b %E4Y"},
                                {"%d/%m/%E4Y", "%m/%d/%E4Y"},
                                {"%m/%d/%E4Y", "%d/%m/%E4Y"},
                                {"%d-%m-%E4Y", "%m-%d-%E4Y"},
                                {"%m-%d-%E4Y", "%d-%m-%E4Y"}};
    std::vector<Spelling> all{{"%E4Y%m%dT%H%M%E*S"}, {"%E4Y%m%dT%H%M%E*S%z"}};
    for (const Spelling& date : dates) {
      for (const char* clock :
           {"", " %H:%M", " %H:%M:%E*S", "T%H:%M:%E*S", " %H:%M:%E*S %Ez", " %I:%M %p", " %I:%M:%E*S %p"}) {
        all.push_back({date.format + clock, date.rival.empty() ? "" : date.rival + clock});
      }
    }
    return all;
  }();
  return spellings;
}

Moment to_moment(absl::Time time) {
  const std::int64_t whole = absl::ToUnixSeconds(time);
  return {sys_seconds(seconds(whole)), nanoseconds(absl::ToInt64Nanoseconds(time - absl::FromUnixSeconds(whole)))};
}

[[noreturn]] void throw_not_a_time(std::string_view text) {
  throw MalformedRecord("{} is not a time such as 2020-09-01 12:00:00, and no time.format is set", excerpt(text));
}

/// `20200901` is a date to most people, and a few hours into 1970 as epoch milliseconds.
bool could_be_a_date(std::int64_t number) {
  return number >= 1900'00'00 && number < 2100'00'00 &&
         (year(static_cast<int>(number / 10'000)) / static_cast<int>(number / 100 % 100) /
          static_cast<int>(number % 100))
             .ok();
}

}  // namespace

Moment from_epoch_milliseconds(std::int64_t milliseconds) {
  const std::int64_t behind = milliseconds % 1000 < 0 ? 1 : 0;
  return {sys_seconds(seconds(milliseconds / 1000 - behind)),
          std::chrono::milliseconds(milliseconds % 1000 + 1000 * behind)};
}

absl::TimeZone load_zone(const std::string& name) {
  absl::TimeZone zone;
  if (name != "localtime" && absl::LoadTimeZone(name, &zone)) return zone;
  throw Error("there is no time zone {}. Use a name such as Europe/Paris, and check that tzdata is installed.",
              excerpt(name));
}

TimeParser::TimeParser(const TimeOptions& options)
    // Abseil's %Y takes any number of digits, so `20` would be a year and `%Y%m` could not work.
    : format_(absl::StrReplaceAll(options.format, {{"%%", "%%"}, {"%Y", "%E4Y"}, {"%S.%f", "%E*S"}})) {
  if (!options.zone.empty()) zone_ = load_zone(options.zone);
}

Moment TimeParser::parse_stated(std::string_view text) const {
  if (const std::optional<Moment> moment = parse_as(format_, text)) return *moment;
  throw MalformedRecord("{} is not a time in the format that time.format gives", excerpt(text));
}

Moment TimeParser::in_zone(Moment shown) const {
  const absl::CivilSecond civil = absl::CivilSecond(1970) + shown.seconds.time_since_epoch().count();
  return {to_moment(absl::FromCivil(civil, *zone_)).seconds, shown.fraction};
}

Moment TimeParser::from_number(std::int64_t number) {
  return format_.empty() ? from_epoch_milliseconds(number) : parse(std::to_string(number));
}

std::optional<Moment> TimeParser::parse_as(const std::string& format, std::string_view text) const {
  // Abseil leaves the names of months to strptime, which follows the thread's locale.
  static const locale_t plain_locale = newlocale(LC_ALL_MASK, "C", nullptr);  // NOLINT(misc-misplaced-const)
  const ScopeExit finally([before = uselocale(plain_locale)] { uselocale(before); });
  absl::Time time;
  const bool parsed =
      text.find('\0') == std::string_view::npos &&
      absl::ParseTime(format, {text.data(), text.size()}, zone_.value_or(absl::UTCTimeZone()), &time, nullptr);
  if (!parsed || time == absl::InfiniteFuture() || time == absl::InfinitePast()) return std::nullopt;
  return to_moment(time);
}

Moment TimeParser::parse_loosely(std::string_view text) {
  constexpr std::size_t kLongest = 64;
  if (std::int64_t number = 0; parse_setting(text, number)) {
    if (!could_be_a_date(number)) return from_epoch_milliseconds(number);
    throw MalformedRecord("{} may be a date or epoch milliseconds, and no time.format, such as %Y%m%d, says which",
                          text);
  }
  if (text.size() > kLongest) throw_not_a_time(text);
  const std::string zoned = absl::StrReplaceAll({text.data(), text.size()}, {{" UTC", " Z"}, {" GMT", " Z"}});
  const std::vector<Spelling>& spellings = loose_spellings();
  for (std::size_t tries = 0; tries < spellings.size();
       ++tries, likely_spelling_ = (likely_spelling_ + 1) % spellings.size()) {
    const Spelling& spelling = spellings[likely_spelling_];
    const std::optional<Moment> moment = parse_as(spelling.format, zoned);
    if (!moment) continue;
    const std::optional<Moment> rival = spelling.rival.empty() ? std::nullopt : parse_as(spelling.rival, zoned);
    if (!rival || rival->seconds == moment->seconds) return *moment;
    throw MalformedRecord("{} may have the day or the month first, and no time.format, such as %d/%m/%Y, says which",
                          excerpt(text));
  }
  throw_not_a_time(text);
}

}  // namespace millrace::detail
