#include <millrace/operators/formats/time_parser.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/text.hpp>

#include <absl/strings/str_replace.h>

#include <vector>

namespace millrace::detail {
namespace {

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
                                {"%d/%b/%E4Y"},
                                {"%b %d, %E4Y"},
                                {"%b %d %E4Y"},
                                {"%a, %d %b %E4Y"},
                                {"%d/%m/%E4Y", "%m/%d/%E4Y"},
                                {"%m/%d/%E4Y", "%d/%m/%E4Y"},
                                {"%d-%m-%E4Y", "%m-%d-%E4Y"},
                                {"%m-%d-%E4Y", "%d-%m-%E4Y"}};
    std::vector<Spelling> all{{"%E4Y%m%dT%H%M%E*S"},           {"%E4Y%m%dT%H%M%E*S%z"},
                              {"%d/%b/%E4Y:%H:%M:%E*S"},       {"%d/%b/%E4Y:%H:%M:%E*S %Ez"},
                              {"[%d/%b/%E4Y:%H:%M:%E*S %Ez]"}, {"%a %b %d %H:%M:%E*S %E4Y"},
                              {"%a %b %d %H:%M:%E*S %Ez %E4Y"}};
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

[[noreturn]] void throw_not_a_time(std::string_view text) {
  throw MalformedRecord("{} is not a time such as 2020-09-01 12:00:00, and no time.format is set", excerpt(text));
}

}  // namespace

absl::TimeZone load_zone(const std::string& name) {
  absl::TimeZone zone;
  if (name != "localtime" && absl::LoadTimeZone(name, &zone)) return zone;
  throw Error("there is no time zone {}. Use a name such as Europe/Paris, and check that tzdata is installed.",
              excerpt(name));
}

TimeParser::TimeParser(const TimeOptions& options) : epoch_(options.unit) {
  if (!options.format.empty() && options.unit)
    throw Error("the options time.format and time.unit are both set. Keep one.");
  if (!options.format.empty()) format_.emplace(options);
  if (!options.zone.empty()) zone_ = load_zone(options.zone);
}

Moment TimeParser::parse_stated(std::string_view text) const {
  return format_->parse(text, zone_.value_or(absl::UTCTimeZone()));
}

/// A time that the clocks skip or repeat has the offset from before the change, as in Abseil's parser and in Java.
Moment TimeParser::in_zone(Moment shown) const {
  const absl::CivilSecond civil = absl::CivilSecond(1970) + shown.seconds.time_since_epoch().count();
  return {to_moment(zone_->At(civil).pre).seconds, shown.fraction};
}

Moment TimeParser::from_number(std::int64_t number) {
  return format_ ? parse(std::to_string(number)) : epoch_.from_count(number);
}

Moment TimeParser::parse_loosely(std::string_view text) {
  constexpr std::size_t kLongest = 64;
  if (const std::optional<Moment> moment = epoch_.parse(text)) return *moment;
  if (text.size() > kLongest) throw_not_a_time(text);
  const std::string zoned = absl::StrReplaceAll({text.data(), text.size()}, {{" UTC", " Z"}, {" GMT", " Z"}});
  const absl::TimeZone zone = zone_.value_or(absl::UTCTimeZone());
  const std::vector<Spelling>& spellings = loose_spellings();
  for (std::size_t tries = 0; tries < spellings.size();
       ++tries, likely_spelling_ = (likely_spelling_ + 1) % spellings.size()) {
    const Spelling& spelling = spellings[likely_spelling_];
    const std::optional<absl::Time> time = parse_time_as(spelling.format, zoned, zone);
    if (!time) continue;
    if (spelling.rival.empty() || parse_time_as(spelling.rival, zoned, zone).value_or(*time) == *time)
      return to_moment(*time);
    throw MisreadInput(
        "{} may have the day or the month first, and no time.format says which. Set one, such as %d/%m/%Y.",
        excerpt(text));
  }
  throw_not_a_time(text);
}

}  // namespace millrace::detail
