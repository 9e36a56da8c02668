#include <millrace/engine/base/text.hpp>

#include <fmt/compile.h>
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <sstream>

namespace millrace::detail {
namespace {

template <class Number>
void append_shortest(std::string& out, Number number) {
  std::array<char, 32> digits;  // NOLINT(*-member-init): filled next
  const char* end = fmt::format_to(digits.data(), FMT_COMPILE("{}"), number);
  out.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
}

void put_digits(char* last, int count, std::int64_t value) {
  for (; count > 0; --count, value /= 10) *last-- = static_cast<char>('0' + value % 10);
}

}  // namespace

void append_number(std::string& out, std::int64_t number) { append_shortest(out, number); }
void append_number(std::string& out, std::uint64_t number) { append_shortest(out, number); }
void append_number(std::string& out, double number) { append_shortest(out, number); }

void append_number(std::string& out, float number) {
  // Readers parse a double and narrow it. This float's shortest digits would come back as its neighbour.
  constexpr float kRoundsTwice = 7.038531e-26F;
  std::abs(number) == kRoundsTwice ? append_shortest(out, double{number}) : append_shortest(out, number);
}

void append_time(std::string& out, std::chrono::sys_seconds seconds, std::chrono::nanoseconds fraction) {
  using namespace std::chrono;
  if (seconds < sys_days(year(0) / 1 / 1) || seconds >= sys_days(year(10'000) / 1 / 1)) {
    // Four digits cannot hold the year. Epoch milliseconds can, and the readers take those if they name their unit.
    const __int128_t count =
        __int128_t{seconds.time_since_epoch().count()} * 1000 + floor<milliseconds>(fraction).count();
    fmt::format_to(std::back_inserter(out), "{}ms", count);
    return;
  }
  const sys_days day = floor<days>(seconds);
  const year_month_day date(day);
  const hh_mm_ss clock(seconds - day);
  auto text = std::to_array("YYYY-MM-DDThh:mm:ss.nnnnnnnnn");
  put_digits(&text[3], 4, static_cast<int>(date.year()));
  put_digits(&text[6], 2, static_cast<unsigned>(date.month()));
  put_digits(&text[9], 2, static_cast<unsigned>(date.day()));
  put_digits(&text[12], 2, clock.hours().count());
  put_digits(&text[15], 2, clock.minutes().count());
  put_digits(&text[18], 2, clock.seconds().count());
  std::size_t length = 19;
  if (std::int64_t digits = fraction.count(); digits != 0) {
    int count = 9;
    for (; digits % 1000 == 0; digits /= 1000) count -= 3;
    length += 1 + static_cast<std::size_t>(count);
    put_digits(&text[length - 1], count, digits);
  }
  text[length] = 'Z';
  out.append(text.data(), length + 1);
}

void append_streamed(std::string& out, const void* value, void (*write)(std::ostream&, const void*)) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  write(stream, value);
  out += stream.view();
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 120;
  std::string quoted = fmt::format("{:?}", text.substr(0, kLongest));
  if (text.size() > kLongest) quoted += "...";
  return quoted;
}

}  // namespace millrace::detail
