#pragma once

#include <millrace/operators/formats/decimals.hpp>
#include <millrace/operators/formats/padded_text.hpp>

#include <algorithm>
#include <charconv>

namespace millrace::detail {

/// JSON may nest less deeply than this.
inline constexpr int kJsonDepthLimit = 256;

[[noreturn]] void throw_json_too_deep();

/// Steps through one JSON text in a PaddedText, and checks it on the way. A string is crossed in one step, by the
/// marks. Beyond the standard, it takes the numbers NaN, Infinity and -Infinity, which Python writes.
///
/// Each call returns false unless the text goes on as expected.
class JsonTokens {
 public:
  /// The bytes that end a string or need a look inside one: quotes, backslashes and control characters.
  static constexpr ByteSet kMarks{'"', '\\', '\0', '\x1F'};

  /// The letters that may follow a backslash, besides `u`.
  static constexpr std::string_view kEscapeLetters = R"("\/bfnrt)";

  /// `json` is a part of the text that starts at `text`, and the next character after it that is not a space is a
  /// control character. `mark` is the first that is not before it.
  JsonTokens(const char* text, std::string_view json, const Marks::Position* mark)
      : text_(text), at_(json.data()), end_(json.data() + json.size()), mark_(mark) {}

  /// Steps through the whole of `text`.
  JsonTokens(PaddedText text, Marks& marks) : JsonTokens(text.data(), text, marks.find(text, kMarks).data()) {}

  const char* at() const { return at_; }
  const Marks::Position* mark() const { return mark_; }

  /// Whether only white space is left.
  bool at_end() {
    peek();
    return at_ >= end_;
  }

  /// The next character after any white space.
  char peek() {
    for (; *at_ <= ' '; ++at_) [[unlikely]] {
      if (*at_ == ' ') continue;
      if (at_ >= end_ || (*at_ != '\n' && *at_ != '\t' && *at_ != '\r')) break;
      ++mark_;
    }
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

  /// Any string, as it is spelt between its quotes.
  bool spelt_string(std::string_view& text) {
    if (!is_at_quote()) return false;
    const char* const begin = at_ + 1;
    if (!skip_string()) return false;
    text = {begin, at_ - 1};
    return true;
  }

  /// Reads a number, and stops before its exponent, if it has one.
  bool plain_number(std::string_view& text) {
    const char* const begin = at_;
    skip('-');
    if (!skip('0') && !digits()) return false;
    if (skip('.') && !digits()) return false;
    text = {begin, at_};
    return true;
  }

  /// Skips one value of any kind, which lies within `outer_depth` brackets. Throws MalformedRecord if it nests too
  /// deeply.
  bool skip_value(int outer_depth = 0) {
    char closers[kJsonDepthLimit];  // Of the brackets that are open.
    int open = 0;
    do {
      if (is_at_quote()) {
        if (!skip_string()) return false;
      } else if (const bool is_object = skip('{'); is_object || skip('[')) {
        if (outer_depth + open + 1 >= kJsonDepthLimit) throw_json_too_deep();
        closers[open++] = is_object ? '}' : ']';
        if (peek() != closers[open - 1]) continue;
      } else if (!skip_number_or_word()) {
        return false;
      }
      for (; open > 0 && !punctuation(','); --open) {
        if (!skip(closers[open - 1])) return false;
      }
      if (open == 0) return true;
    } while (closers[open - 1] == ']' || (is_at_quote() && skip_string() && punctuation(':')));
    return false;
  }

 private:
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
    if (std::ranges::contains(kEscapeLetters, text[1])) return 2;
    unsigned unit = 0;
    return text[1] == 'u' && std::from_chars(text + 2, text + 6, unit, 16).ptr == text + 6 ? 6 : 0;
  }

  bool skip_number_or_word() {
    if (*at_ > '9') return word("true") || word("null") || word("false") || word("NaN") || word("Infinity");
    const char* const begin = at_;
    if (std::string_view number; !plain_number(number)) return at_ == begin + 1 && *begin == '-' && word("Infinity");
    if (!skip('e') && !skip('E')) return true;
    if (!skip('-')) skip('+');
    return digits();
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
  const char* end_;
  const Marks::Position* mark_;
};

/// The text that a string's valid spelling stands for. Nothing if it has half of a surrogate pair, which UTF-8 cannot
/// hold.
std::optional<PaddedText> unescape_json(std::string_view spelt, std::string& buffer);

/// Throws MalformedRecord, saying where it goes wrong, unless `text` is one JSON value.
void require_json(std::string_view text);

}  // namespace millrace::detail
