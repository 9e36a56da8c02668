#pragma once

#include <algorithm>
#include <string_view>

namespace millrace::detail {

/// Finds the newlines that are not inside a quoted cell. It has to run ahead of the parser, on one thread, so it looks
/// only at quotes.
///
/// A quote opens a cell only at the cell's start. If the quote that would close it is not at a cell's end, or never
/// comes, the opening one is broken, and its row ends with its line. So one bad row never swallows the next.
class RowEnds {
 public:
  /// A cell starts after `separator` or `line_end`.
  explicit RowEnds(char separator, char line_end = '\n') : separator_(separator), line_end_(line_end) {}

  /// The position of the first, or the last, newline that ends a row, or npos if there is none. Unless `complete`, more
  /// text may follow.
  std::size_t first(std::string_view text, bool complete) const;
  std::size_t last(std::string_view text) const;

  /// Where to go on from after the quote at `quote`, or npos if that depends on text still to come. `find_quote(from)`
  /// is like `text.find('"', from)`, and is asked in ascending order.
  template <class FindQuote>
  std::size_t skip_quoted(std::string_view text, std::size_t quote, bool complete, FindQuote find_quote) const {
    if (!opens_cell(text, quote)) return quote + 1;
    std::size_t close = find_quote(quote + 1);
    while (close != kNoEnd && close + 1 < text.size() && text[close + 1] == '"') close = find_quote(close + 2);
    std::size_t next = close == kNoEnd ? text.size() : close + 1;
    while (next < text.size() && text[next] != separator_ && (text[next] == ' ' || text[next] == '\r')) ++next;
    if (next == text.size() && !complete) return kNoEnd;
    if (close != kNoEnd && (next == text.size() || text[next] == separator_ || text[next] == '\n')) return next;
    return std::min(text.find('\n', quote), text.size());
  }

 private:
  static constexpr std::size_t kNoEnd = std::string_view::npos;

  bool opens_cell(std::string_view text, std::size_t quote) const {
    while (quote > 0 && text[quote - 1] == ' ' && separator_ != ' ') --quote;
    return quote == 0 || text[quote - 1] == separator_ || text[quote - 1] == line_end_;
  }

  std::size_t skip_quoted(std::string_view text, std::size_t quote, bool complete) const;
  std::size_t late_row_start(std::string_view text) const;

  char separator_;
  char line_end_;
};

}  // namespace millrace::detail
