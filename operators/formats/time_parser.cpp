#include <millrace/operators/formats/time_parser.hpp>

#include <millrace/engine/core/configuration.hpp>

#include <optional>

namespace millrace::detail {
namespace {

using namespace std::chrono;

/// Reads from the front of a text. After one failed expectation it stays failed.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool at_end() const { return rest_.empty(); }
  bool succeeded() const { return ok_ && at_end(); }
  bool at_digit() const { return !at_end() && rest_.front() >= '0' && rest_.front() <= '9'; }
  void require(bool condition) { ok_ = ok_ && condition; }

  bool skip(char expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int digit() {
    const int value = rest_.front() - '0';
    rest_.remove_prefix(1);
    return value;
  }

  int number(int digits, int largest) {
    int value = 0;
    for (; digits > 0 && at_digit(); --digits) value = value * 10 + digit();
    require(digits == 0 && value <= largest);
    return value;
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

nanoseconds scan_fraction(Scanner& scan) {
  scan.require(scan.at_digit());
  std::int64_t total = 0;
  for (std::int64_t weight = 100'000'000; scan.at_digit(); weight /= 10) total += weight * scan.digit();
  return nanoseconds(total);
}

minutes scan_offset(Scanner& scan) {
  scan.skip(' ');
  if (scan.skip('Z') || scan.skip('z')) return {};
  const bool behind = scan.skip('-');
  scan.require(behind || scan.skip('+'));
  minutes offset = hours(scan.number(2, 23));
  if (scan.skip(':') || scan.at_digit()) offset += minutes(scan.number(2, 59));
  return behind ? -offset : offset;
}

std::optional<Moment> parse_iso(std::string_view text) {
  Scanner scan(text);
  const year in_year(scan.number(4, 9999));
  scan.require(scan.skip('-'));
  const int in_month = scan.number(2, 12);
  scan.require(scan.skip('-'));
  const year_month_day date = in_year / in_month / scan.number(2, 31);
  scan.require(date.ok());
  Moment moment{sys_days(date)};
  if (!scan.at_end()) {
    scan.require(scan.skip(' ') || scan.skip('T') || scan.skip('t'));
    moment.seconds += hours(scan.number(2, 23));
    scan.require(scan.skip(':'));
    moment.seconds += minutes(scan.number(2, 59));
    if (scan.skip(':')) moment.seconds += seconds(scan.number(2, 60));
    if (scan.skip('.') || scan.skip(',')) moment.fraction = scan_fraction(scan);
    if (!scan.at_end()) moment.seconds -= scan_offset(scan);
  }
  return scan.succeeded() ? std::optional(moment) : std::nullopt;
}

}  // namespace

Moment from_epoch_milliseconds(std::int64_t count) {
  const std::int64_t remainder = (count % 1000 + 1000) % 1000;
  return {sys_seconds(seconds(count / 1000 - (count % 1000 < 0 ? 1 : 0))), milliseconds(remainder)};
}

Moment parse_time(std::string_view text) {
  if (const std::optional<Moment> moment = parse_iso(text)) return *moment;
  if (std::int64_t count = 0; parse_setting(text, count)) return from_epoch_milliseconds(count);
  throw MalformedRecord("{} is not a time such as 2020-09-01 12:00:00", excerpt(text));
}

}  // namespace millrace::detail
