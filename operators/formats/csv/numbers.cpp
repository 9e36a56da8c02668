#include <millrace/operators/formats/csv/numbers.hpp>

#include <millrace/engine/base/configuration.hpp>
#include <millrace/operators/formats/values.hpp>

#include <absl/strings/str_replace.h>

#include <algorithm>

namespace millrace::detail {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr char kNoMark = '0';  // A digit is never taken for a mark.
constexpr std::string_view kDigits = "0123456789";

char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

/// Whether `digits` is like `12,345,678`.
bool is_grouped(std::string_view digits, char mark) {
  if (digits.size() < 5 || digits.size() % 4 == 0 || digits.front() == '0') return false;
  for (std::size_t at = 0; at < digits.size(); ++at) {
    if ((digits.size() - at) % 4 == 0 ? digits[at] != mark : !kDigits.contains(digits[at])) return false;
  }
  return true;
}

std::string_view without_sign(std::string_view cell) {
  return cell.substr(cell.starts_with('-') || cell.starts_with('+') ? 1 : 0);
}

/// The decimal mark, if the cell alone shows it, and otherwise 0.
char evident_mark(std::string_view cell) {
  const std::string_view digits = without_sign(cell);
  const auto found =
      std::find_if(digits.rbegin(), digits.rend(), [](char letter) { return letter == '.' || letter == ','; });
  if (found == digits.rend()) return 0;
  const auto last = static_cast<std::size_t>(digits.rend() - found - 1);
  if (!is_grouped(digits, digits[last])) return digits[last];
  return digits.find(digits[last]) == last ? '\0' : other_mark(digits[last]);
}

[[noreturn]] void throw_ambiguous(std::string_view cell) {
  throw MisreadInput("{} may have a decimal mark or a thousands mark. Set the option decimal to '.' or ','.",
                     excerpt(cell));
}

}  // namespace

void NumberStyle::observe(std::string_view cell) {
  const char mark = evident_mark(cell);
  bool& is_seen = mark == '.' ? point_seen_ : comma_seen_;
  if (stated_ != 0 || mark == 0 || is_seen || cell.find_first_not_of("+-.,0123456789") != kNowhere) return;
  double number = 0;
  is_seen = parse_setting(NumberStyle(mark, separator_).normalised(cell), number);
  usual_mark_ = usual_mark();
}

/// Whether `1.250` is about one. Semicolons are the custom where a point groups thousands, so there the file must show
/// it.
bool NumberStyle::point_is_decimal() const {
  if (stated_ != 0) return stated_ == '.';
  return separator_ == ',' || (!comma_seen_ && (point_seen_ || separator_ != ';'));
}

char NumberStyle::usual_mark() const {
  if (stated_ != 0) return stated_;
  if (comma_seen_ && !point_seen_) return ',';
  return point_is_decimal() ? '.' : kNoMark;
}

char NumberStyle::decimal_mark(std::string_view cell) const {
  if (stated_ != 0) return stated_;
  if (const char mark = evident_mark(cell); mark != 0) return mark;
  if (!cell.contains(',') && (!cell.contains('.') || point_is_decimal())) return '.';
  if (point_seen_ != comma_seen_) return point_seen_ ? '.' : ',';
  if (separator_ == ';' && !point_seen_ && cell.contains(',')) return ',';
  throw_ambiguous(cell);
}

std::string NumberStyle::normalised(std::string_view cell) const {
  const std::string spelt =
      absl::StrReplaceAll({cell.data(), cell.size()}, {{"\u2212", "-"}, {"\u00A0", " "}, {"\u202F", " "}, {"'", " "}});
  const char mark = decimal_mark(spelt);
  const std::string_view digits = without_sign(spelt);
  std::string whole(digits.substr(0, digits.find(mark)));
  const std::string_view fraction = digits.substr(std::min(digits.size(), whole.size() + 1));
  const bool has_mark = whole.size() < digits.size();
  for (const char grouping : {other_mark(mark), ' '}) {
    if (is_grouped(whole, grouping)) std::erase(whole, grouping);
  }
  if (whole.find_first_of(".,") != kNowhere || whole.starts_with('-')) return {};
  return fmt::format("{}{}{}{}", spelt.starts_with('-') ? "-" : "", whole, has_mark ? "." : "", fraction);
}

[[gnu::noinline]] double NumberStyle::unusual_floating(std::string_view cell) const {
  double number = 0;
  if ((point_is_decimal() && parse_setting(cell, number)) || parse_setting(normalised(cell), number)) return number;
  throw MalformedRecord("{} is not a number", excerpt(cell));
}

[[gnu::noinline]] __int128_t NumberStyle::unusual_integer(std::string_view cell) const {
  // Whatever the decimal mark, an integer such as 1.000 or 1,000 might be one or a thousand.
  if (stated_ == 0 && point_seen_ == comma_seen_ && evident_mark(cell) == 0 && cell.find_first_of(".,") != kNowhere)
    throw_ambiguous(cell);
  if (const std::optional<__int128_t> number = integer_from(normalised(cell))) return *number;
  throw MalformedRecord("{} is not a 64-bit integer", excerpt(cell));
}

}  // namespace millrace::detail
