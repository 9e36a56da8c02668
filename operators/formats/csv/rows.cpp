#include <millrace/operators/formats/csv/rows.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/text.hpp>
#include <millrace/operators/formats/csv/row_ends.hpp>
#include <millrace/operators/formats/layout.hpp>
#include <millrace/operators/formats/values.hpp>

#include <absl/strings/ascii.h>

#include <array>
#include <utility>

namespace millrace::detail {
namespace {

/// Files that have been joined may differ in their quotes, their padding and their letter case.
bool repeats_header(std::string_view row, std::string_view header) {
  const auto next = [](std::string_view& text) {
    while (text.starts_with('"') || text.starts_with(' ')) text.remove_prefix(1);
    if (text.empty()) return -1;
    return int{absl::ascii_tolower(static_cast<unsigned char>(std::exchange(text, text.substr(1)).front()))} & 0xFF;
  };
  for (int letter = 0; (letter = next(header)) == next(row);) {
    if (letter < 0) return true;
  }
  return false;
}

bool is_skipped(std::string_view row, const CsvSyntax& syntax) {
  const auto is_blank = [&syntax](char letter) {
    return letter == syntax.separator ? syntax.skips_bare_separators
                                      : letter == ' ' || letter == '\t' || letter == '\r';
  };
  if (row.starts_with(kByteOrderMark)) row.remove_prefix(kByteOrderMark.size());
  if (std::ranges::all_of(row, is_blank) || (!syntax.header.empty() && repeats_header(row, syntax.header))) return true;
  // A comment whose quote has swallowed later rows is left to be reported.
  return syntax.comment != 0 && row.starts_with(syntax.comment) && !row.contains('\n');
}

}  // namespace

/// Drops the marks that are quotes or lie between quotes, which leaves the ends of cells. Calls
/// `on_line_end(cell_ends)` for each row.
template <bool kIsOneRow, class OnLineEnd>
void CsvRows::find_cells(PaddedText text, const CsvSyntax& syntax, OnLineEnd on_line_end) {
  // What is not to be looked for is replaced by the separator, which is looked for anyway.
  const char separator = syntax.separator;
  const char line_end = kIsOneRow ? separator : '\n';
  const std::span<Position> marks =
      marks_.find(text, {separator, syntax.has_quotes ? '"' : separator, line_end, line_end});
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
      if (kIsOneRow && bytes[next] == '\n') next = text.size();
      while (*mark < next) ++mark;
      continue;
    }
    *kept++ = at;
    if (bytes[at] == '\n') on_line_end(CellEnds(std::exchange(row, kept), kept));
  }
}

[[gnu::flatten]] void CsvRows::split_block(PaddedText block, const CsvSyntax& syntax) {
  const auto initial = static_cast<unsigned char>(syntax.header[syntax.header.starts_with('"') ? 1 : 0]);
  std::array<bool, 256> needs_a_look{};  // By a row's first byte, and after a quote by its second too.
  for (const char first : {' ', '\t', '\r', '\n', '#', syntax.separator, syntax.comment, '"',
                           absl::ascii_tolower(initial), absl::ascii_toupper(initial), kByteOrderMark[0]})
    needs_a_look[static_cast<unsigned char>(first)] = true;
  has_hash_rows_ = false;
  texts_.clear();
  cells_.clear();
  find_cells<false>(block, syntax, [&](CellEnds ends) {
    std::string_view row(block.data() + Position{*(ends.data() - 1) + 1}, block.data() + ends.back());
    if (row.ends_with('\r')) row.remove_suffix(1);
    const auto* const start = reinterpret_cast<const unsigned char*>(row.data());
    if (needs_a_look[start[0]] && (start[0] != '"' || needs_a_look[start[1]])) {
      if (is_skipped(row, syntax)) return;
      if (row.front() == '#') has_hash_rows_ = true;
    }
    texts_.emplace_back(row.data(), row.size());
    cells_.emplace_back(ends.data(), ends.size());
  });
}

void CsvRows::split_row(std::string_view text, const CsvSyntax& syntax) {
  const PaddedText row = PaddedText::copy_of(text, copy_);
  has_hash_rows_ = row.starts_with('#');
  texts_ = {row};
  find_cells<true>(row, syntax, [this](CellEnds ends) { cells_ = {ends}; });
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
    throw MalformedRecord(
        "the quote that opens {} is never closed, or is closed before the cell ends (see the option quoting)",
        excerpt(cell.substr(open)));
  }
  if (unescaped_.empty()) return {rest.substr(0, quote), true};
  unescaped_ += rest.substr(0, quote);
  return {PaddedText(unescaped_, 0, unescaped_.size()), true};
}

}  // namespace millrace::detail
