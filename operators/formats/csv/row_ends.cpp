#include <millrace/operators/formats/csv/row_ends.hpp>

#include <millrace/operators/formats/layout.hpp>

namespace millrace::detail {

std::size_t RowEnds::skip_quoted(std::string_view text, std::size_t quote, bool complete) const {
  return skip_quoted(text, quote, complete, [text](std::size_t from) { return text.find('"', from); });
}

std::size_t RowEnds::first(std::string_view text, bool complete) const {
  std::size_t newline = text.find('\n');
  for (std::size_t at = 0; at != kNoEnd;) {
    if (newline < at) newline = text.find('\n', at);
    const std::size_t quote = text.substr(0, newline).find('"', at);
    if (quote == kNoEnd) return newline;
    at = skip_quoted(text, quote, complete);
  }
  return kNoEnd;
}

/// The start of a row near the end of the text, found without following the quotes from the front. If the last quotes
/// of a line are an odd number that cannot open a cell, no cell is open after them, whatever came before.
std::size_t RowEnds::late_row_start(std::string_view text) const {
  for (std::size_t line_end = find_last(text, '\n'); line_end != kNoEnd;) {
    const std::size_t last_quote = find_last(text.substr(0, line_end), '"');
    if (last_quote == kNoEnd) return line_end + 1;
    const std::size_t first_quote = text.find_last_not_of('"', last_quote) + 1;
    if ((last_quote - first_quote) % 2 == 0 && !opens_cell(text, first_quote)) return text.find('\n', last_quote) + 1;
    line_end = find_last(text.substr(0, first_quote), '\n');
  }
  return 0;
}

std::size_t RowEnds::last(std::string_view text) const {
  std::size_t at = late_row_start(text);
  std::size_t end = at == 0 ? kNoEnd : at - 1;
  while (at != kNoEnd) {
    const std::size_t quote = text.find('"', at);
    if (const std::size_t newline = find_last(text.substr(at, quote - at), '\n'); newline != kNoEnd) end = at + newline;
    at = quote == kNoEnd ? kNoEnd : skip_quoted(text, quote, false);
  }
  return end;
}

}  // namespace millrace::detail
