#pragma once

#include <millrace/operators/formats/decimals.hpp>
#include <millrace/operators/formats/padded_text.hpp>

#include <charconv>

namespace millrace::detail {

/// Steps through one line of JSON in a PaddedText, and checks it on the way. A string is crossed in one step, by the
/// marks.
///
/// Each call returns false unless the text goes on as expected. It also does for what is valid but rare, such as a tab
/// between two tokens, and so never accepts a text that the full parser refuses.
class JsonTokens {
 public:
  /// The bytes that end a string or need a look inside one: quotes, backslashes and control characters.
  static constexpr ByteSet kMarks{'"', '\\', '\0', '\x1F'};

  /// `mark` is the first that is not before `at`.
  JsonTokens(const char* text, const char* at, const Marks::Position* mark) : text_(text), at_(at), mark_(mark) {}

  const char* at() const { return at_; }
  const Marks::Position* mark() const { return mark_; }

  /// The next character after any spaces.
  char peek() {
    while (*at_ == ' ') [[unlikely]]
      ++at_;
    return *at_;
  }

  bool punctuation(char expected) { return skip(expected) || (peek() == expected && skip(expected)); }

  template <std::size_t kSize>
  bool word(const char (&expected)[kSize]) {
    if (std::memcmp(at_, expected, kSize - 1) != 0) return false;
    at_ += kSize - 1;
    return true;
  }

  /// Stays where it is if the string has an escape.
  bool plain_string(std::string_view& text) {
    if (!is_at_quote() || text_[mark_[1]] != '"') return false;
    text = {at_ + 1, text_ + mark_[1]};
    at_ = text_ + mark_[1] + 1;
    mark_ += 2;
    return true;
  }

  /// With no exponent. The full parser refuses an integer that does not fit in 64 bits.
  bool plain_number(std::string_view& text) {
    constexpr std::ptrdiff_t kLongestInteger = 18;
    const char* const begin = at_;
    skip('-');
    if ((!skip('0') && !digits()) || at_ - begin > kLongestInteger) return false;
    if (skip('.') && !digits()) return false;
    text = {begin, at_};
    return true;
  }

  /// Any value that nests less than 64 deep.
  bool skip_value() {
    std::uint64_t open = 1;  // Below this first bit, one for each open bracket: 1 for an object, and 0 for an array.
    do {
      if (is_at_quote()) {
        if (!skip_string()) return false;
      } else if (const bool is_object = skip('{'); is_object || skip('[')) {
        if (open >> 63 != 0) return false;
        open = open << 1 | (is_object ? 1 : 0);
        if (peek() != closer(open)) continue;
      } else if (!skip_number_or_word()) {
        return false;
      }
      for (; open != 1 && !punctuation(','); open >>= 1) {
        if (!skip(closer(open))) return false;
      }
      if (open == 1) return true;
    } while ((open & 1) == 0 || (is_at_quote() && skip_string() && punctuation(':')));
    return false;
  }

 private:
  static char closer(std::uint64_t open) { return (open & 1) != 0 ? '}' : ']'; }

  bool is_at_quote() { return *at_ == '"' || peek() == '"'; }

  bool skip(char expected) {
    if (*at_ != expected) return false;
    ++at_;
    return true;
  }

  bool skip_string() {
    const Marks::Position* mark = mark_ + 1;
    while (text_[*mark] != '"') [[unlikely]] {
      const std::size_t length = escape_length(text_ + *mark);
      if (length == 0) return false;
      for (const std::size_t end = *mark + length; *mark < end;) ++mark;
    }
    at_ = text_ + *mark + 1;
    mark_ = mark + 1;
    return true;
  }

  /// 0 unless `text` starts with a valid escape.
  static std::size_t escape_length(const char* text) {
    if (text[0] != '\\') return 0;
    constexpr std::string_view kSimple = R"("\/bfnrt)";
    if (std::ranges::count(kSimple, text[1]) > 0) return 2;
    const unsigned unit = code_unit(text);
    if (unit < 0xD800 || unit >> 13 == 0b111) return 6;
    return unit >> 10 == 0xD800 >> 10 && code_unit(text + 6) >> 10 == 0xDC00 >> 10 ? 12 : 0;
  }

  /// The value of `\uXXXX`, or else one above any that it can have.
  static unsigned code_unit(const char* text) {
    unsigned unit = 0;
    const bool is_valid =
        text[0] == '\\' && text[1] == 'u' && std::from_chars(text + 2, text + 6, unit, 16).ptr == text + 6;
    return is_valid ? unit : 0x10000;
  }

  bool skip_number_or_word() {
    if (*at_ > '9') return word("true") || word("null") || word("false");
    if (std::string_view number; !plain_number(number)) return false;
    if (!skip('e') && !skip('E')) return true;
    if (!skip('-')) skip('+');
    const char* const exponent = at_;
    return digits() && at_ - exponent <= 2;  // With more, the number may be too large for a double.
  }

  bool digits() {
    const char* const begin = at_;
    std::uint64_t others = 0;
    while ((others = non_digits(load_digits(at_))) == 0) at_ += 8;
    at_ += std::countr_zero(others) / 8;
    return at_ != begin;
  }

  const char* text_;
  const char* at_;
  const Marks::Position* mark_;
};

}  // namespace millrace::detail
