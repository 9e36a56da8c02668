#include <millrace/operators/formats/csv/rows.hpp>

#include <millrace/engine/core/error.hpp>
#include <millrace/engine/core/text.hpp>
#include <millrace/operators/formats/csv/row_ends.hpp>
#include <millrace/operators/formats/values.hpp>

namespace millrace::detail {

/// Drops the marks that are quotes or lie between quotes, which leaves the ends of cells. Calls
/// `on_line_end(cell_ends)` for each row.
template <class OnLineEnd>
void CsvRows::find_cells(PaddedText text, char separator, char line_end, OnLineEnd on_line_end) {
  const std::span<Position> marks = marks_.find(text, {separator, '"', line_end, line_end});
  const char* const bytes = text_ = text.data();
  has_quotes_ = false;
  Position* row = marks.data();
  Position* kept = row;
  row[-1] = ~Position{0};
  for (const Position* mark = row; mark != marks.data() + marks.size();) {
    const Position at = *mark++;
    if (bytes[at] == '"') {
      has_quotes_ = true;
      std::size_t next = RowEnds(separator, line_end).skip_quoted(text, at, true, [=](std::size_t from) mutable {
        while (*mark < text.size() && (*mark < from || bytes[*mark] != '"')) ++mark;
        return *mark < text.size() ? *mark : std::string_view::npos;
      });
      if (line_end != '\n' && bytes[next] == '\n') next = text.size();
      while (*mark < next) ++mark;
      continue;
    }
    *kept++ = at;
    if (bytes[at] == '\n') on_line_end(CellEnds(std::exchange(row, kept), kept));
  }
}

[[gnu::flatten]] void CsvRows::split_block(PaddedText block, char separator, bool skips_bare_separators) {
  const auto is_blank = [=](char letter) {
    return letter == separator ? skips_bare_separators : letter == ' ' || letter == '\t' || letter == '\r';
  };
  texts_.clear();
  cells_.clear();
  find_cells(block, separator, '\n', [&](CellEnds ends) {
    std::string_view row(block.data() + Position{*(ends.data() - 1) + 1}, block.data() + ends.back());
    if (row.ends_with('\r')) row.remove_suffix(1);
    if (std::ranges::all_of(row, is_blank)) return;
    texts_.emplace_back(row.data(), row.size());
    cells_.emplace_back(ends.data(), ends.size());
  });
}

void CsvRows::split_row(std::string_view text, char separator) {
  const PaddedText row = PaddedText::copy_of(text, copy_);
  texts_ = {row};
  find_cells(row, separator, separator, [this](CellEnds ends) { cells_ = {ends}; });
}

[[gnu::noinline, gnu::flatten]] Cell CsvRows::unquote(std::string_view cell) {
  const std::size_t open = cell.find_first_not_of(' ');
  if (open == std::string_view::npos || cell[open] != '"') return {cell};
  std::string_view rest = cell.substr(open + 1);
  unescaped_.clear();
  std::size_t quote = rest.find('"');
  for (; quote != std::string_view::npos && rest.substr(quote).starts_with("\"\""); quote = rest.find('"')) {
    unescaped_ += rest.substr(0, quote + 1);
    rest.remove_prefix(quote + 2);
  }
  if (quote == std::string_view::npos || !trimmed(rest.substr(quote + 1)).empty()) {
    throw MalformedRecord("the quote that opens {} is never closed, or is closed before the cell ends",
                          excerpt(cell.substr(open)));
  }
  if (unescaped_.empty()) return {rest.substr(0, quote), true};
  unescaped_ += rest.substr(0, quote);
  return {PaddedText(unescaped_, 0, unescaped_.size()), true};
}

}  // namespace millrace::detail
