#include <millrace/operators/formats/time_format.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/scope_exit.hpp>
#include <millrace/engine/base/text.hpp>

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <clocale>

namespace millrace::detail {
namespace {

/// The letter of each conversion in a format, as the `S` of `%E*S`.
std::string conversions_of(std::string_view format) {
  std::string letters;
  for (std::size_t at = format.find('%'); at < format.size(); at = format.find('%', at + 1)) {
    at = format.find_first_not_of("EO*-_0123456789", at + 1);
    if (at >= format.size()) break;
    letters += format[at];
  }
  return letters;
}

}  // namespace

Moment to_moment(absl::Time time) {
  const std::int64_t whole = absl::ToUnixSeconds(time);
  return {std::chrono::sys_seconds(std::chrono::seconds(whole)),
          absl::ToChronoNanoseconds(time - absl::FromUnixSeconds(whole))};
}

std::optional<absl::Time> parse_time_as(const std::string& format, std::string_view text, absl::TimeZone zone) {
  // Abseil leaves the names of months to strptime, which follows the thread's locale.
  static const locale_t plain_locale = newlocale(LC_ALL_MASK, "C", nullptr);  // NOLINT(misc-misplaced-const)
  const ScopeExit finally([before = uselocale(plain_locale)] { uselocale(before); });
  absl::Time time;
  const bool parsed = !text.contains('\0') && absl::ParseTime(format, {text.data(), text.size()}, zone, &time, nullptr);
  if (!parsed || time == absl::InfiniteFuture() || time == absl::InfinitePast()) return std::nullopt;
  return time;
}

TimeFormat::TimeFormat(const TimeOptions& options)
    // Abseil's %Y takes any number of digits, so `20` would be a year and `%Y%m` could not work.
    : format_(absl::StrReplaceAll(options.format, {{"%%", "%%"}, {"%Y", "%E4Y"}, {"%S.%f", "%E*S"}, {"%f", "%E*f"}})) {
  const std::string letters = conversions_of(options.format);
  const auto has = [&letters](const char* any) { return letters.find_first_of(any) != std::string::npos; };
  const auto refuse_if = [&options](bool is_wrong, std::string_view cause) {
    if (is_wrong) throw Error("the time.format {} {}.", excerpt(options.format), cause);
  };
  refuse_if(has("s") && has("YymdHMSf"),
            "mixes %s, the seconds since 1970, with other parts. Use %S for seconds, or time.unit for a number");
  if (has("s")) return;
  refuse_if(std::ranges::count(letters, 'm') > 1 || std::ranges::count(letters, 'M') > 1 || (has("m") && has("F")),
            "has the month or the minute twice. Use %m for the month, and %M for minutes");
  refuse_if(has("Il") && !has("pP"), "has an hour of the 12-hour clock, but no AM or PM. Use %H, or add %p");
  const bool has_year = has("YyFDcx");
  const bool has_month = has("mbBhFDcx");
  const bool has_day = has("deFDcx");
  refuse_if(
      has("C") || (has("jUWV") && !(has_month && has_day)) || (has("Gg") && !has_year),
      "has a century, a week or a day of the year, which cannot be read. Read a string, and convert it in a map()");
  refuse_if(has_day && !has_month, "has a day but no month. Use %m for a month, and %M for minutes");
  refuse_if(has("pP") && !has("Ilr"), "has AM or PM, but no hour of the 12-hour clock. Use %I for that");
  refuse_if(!has_year && !options.year, "has no year. Give one in the option time.year");
  if (!has_year) {
    format_.insert(0, "%Y ");
    year_ = fmt::format("{} ", *options.year);
  }
  names_zone_ = has("Z") && !has("z");
}

Moment TimeFormat::parse(std::string_view text, absl::TimeZone zone) const {
  const std::string dated = year_.empty() ? "" : year_ + std::string(text);
  const std::string_view whole = year_.empty() ? text : dated;
  const std::optional<absl::Time> time = parse_time_as(format_, whole, zone);
  if (!time) throw MalformedRecord("{} is not a time in the format that time.format gives", excerpt(text));
  return to_moment(names_zone_ ? in_named_zone(whole, *time, zone) : *time);
}

/// A name such as CST stands for several zones, so it must be UTC, or what the reader's zone is called at that time. It
/// then also tells apart the two hours that read alike when the clocks go back.
absl::Time TimeFormat::in_named_zone(std::string_view text, absl::Time local, absl::TimeZone zone) const {
  const auto named = [&](const char* name, absl::TimeZone in) {
    return parse_time_as(absl::StrReplaceAll(format_, {{"%%", "%%"}, {"%Z", name}}), text, in);
  };
  const absl::TimeZone::TimeInfo times = zone.At(zone.At(local).cs);
  for (const absl::Time time : {times.pre, times.post}) {
    if (named(zone.At(time).zone_abbr, zone)) return local + (time - times.pre);
  }
  for (const char* name : {"UTC", "GMT", "Z"}) {
    if (const std::optional<absl::Time> time = named(name, absl::UTCTimeZone())) return *time;
  }
  throw MisreadInput(
      "{} names a zone other than {}. Set the option time.zone to the place, such as America/Los_Angeles, or use %z "
      "for "
      "an offset.",
      excerpt(text.substr(year_.size())), zone.At(local).zone_abbr);
}

}  // namespace millrace::detail
