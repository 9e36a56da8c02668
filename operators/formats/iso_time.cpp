#include <millrace/operators/formats/iso_time.hpp>

#include <boost/endian/conversion.hpp>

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

  int two_digits(int largest) {
    const std::string_view pair = rest_.size() >= 2 ? rest_ : "..";
    const int tens = pair[0] - '0';
    const int ones = pair[1] - '0';
    require(tens >= 0 && ones >= 0 && ones <= 9 && tens * 10 + ones <= largest);
    rest_ = pair.substr(2);
    return tens * 10 + ones;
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
  minutes offset = hours(scan.two_digits(23));
  if (scan.skip(':') || scan.at_digit()) offset += minutes(scan.two_digits(59));
  return behind ? -offset : offset;
}

[[gnu::noinline]] IsoTime parse_any(std::string_view text, Moment& moment) {
  Scanner scan(text);
  const int century = scan.two_digits(99);
  const year in_year(century * 100 + scan.two_digits(99));
  scan.require(scan.skip('-'));
  const int in_month = scan.two_digits(12);
  scan.require(scan.skip('-'));
  const year_month_day date = in_year / in_month / scan.two_digits(31);
  scan.require(date.ok());
  moment = {sys_days(date)};
  bool has_zone = false;
  if (!scan.at_end()) {
    scan.require(scan.skip(' ') || scan.skip('T') || scan.skip('t'));
    moment.seconds += hours(scan.two_digits(23));
    scan.require(scan.skip(':'));
    moment.seconds += minutes(scan.two_digits(59));
    if (scan.skip(':')) {
      moment.seconds += seconds(scan.two_digits(60));
      if (scan.skip('.') || scan.skip(',')) moment.fraction = scan_fraction(scan);
    }
    has_zone = !scan.at_end();
    if (has_zone) moment.seconds -= scan_offset(scan);
  }
  if (!scan.succeeded()) return IsoTime::no;
  return has_zone ? IsoTime::with_zone : IsoTime::without_zone;
}

/// The commonest spelling, `2020-09-01 12:00:00` with a space or `T` and perhaps a fraction and a `Z`, at a third
/// of the cost.
bool parse_plain(std::string_view text, Moment& moment) {
  if (text.size() < 19) return false;
  Scanner rest(text.substr(19));
  const nanoseconds fraction = rest.skip('.') ? scan_fraction(rest) : nanoseconds();
  rest.skip('Z');
  if (!rest.succeeded()) return false;
  const auto word = [text](std::size_t at) {
    return boost::endian::load_little_u64(reinterpret_cast<const unsigned char*>(&text[at]));
  };
  // Taking the pattern away leaves each digit's value, and 0 for each separator.
  const std::uint64_t front = word(0) ^ 0x2D30302D30303030;  // 0000-00-
  const std::uint64_t back = word(11) ^ 0x30303A30303A3030;  // 00:00:00
  const std::uint64_t middle = (word(8) & 0xFFFF) ^ 0x3030;
  const auto over = [](std::uint64_t bytes, std::uint64_t headroom) {
    return (bytes | (bytes + headroom)) & 0x8080808080808080;
  };
  if ((over(front, 0x7F76767F76767676) | over(back, 0x767A7F767A7F7676) | over(middle, 0x7676)) != 0) return false;
  const auto pair = [](std::uint64_t digits, int at) {
    return static_cast<int>((digits * 10 + (digits >> 8)) >> (8 * at) & 0xFF);
  };
  const year_month_day date = year(pair(front, 0) * 100 + pair(front, 2)) / pair(front, 5) / pair(middle, 0);
  if (!date.ok() || pair(back, 0) > 23 || (text[10] != ' ' && text[10] != 'T')) return false;
  moment = {sys_days(date) + seconds(pair(back, 0) * 3600 + pair(back, 3) * 60 + pair(back, 6)), fraction};
  return true;
}

}  // namespace

[[gnu::flatten, gnu::noinline]] IsoTime parse_iso_time(std::string_view text, Moment& moment) {
  if (!parse_plain(text, moment)) return parse_any(text, moment);
  return text.back() == 'Z' ? IsoTime::with_zone : IsoTime::without_zone;
}

}  // namespace millrace::detail
