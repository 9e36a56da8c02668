#pragma once

#include <millrace/operators/formats/padded_text.hpp>

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::detail {

/// One cell of a row. Its text may be read kVectorSlack bytes past its end.
struct Cell {
  std::string_view text;
  bool quoted = false;
};

/// How a file's text is cut into cells, and which of its rows hold no record.
struct CsvSyntax {
  char separator = ',';
  bool has_quotes = true;
  char comment = 0;                   ///< Starts a line that is skipped, unless it is 0.
  bool skips_bare_separators = true;  ///< A row of nothing but separators and blanks counts as blank.
  std::string header{};               ///< A row with this text is skipped, as where several files have been joined.
};

/// A text, cut into rows and cells. One vector pass finds its separators, quotes and line ends. After that, a cell
/// costs nothing until it is asked for.
///
/// Threads: one at a time. All that it gives lasts until the next split, and no longer than the text.
class CsvRows {
 public:
  class Row;

  /// Rows that hold no record are left out.
  void split_block(PaddedText block, const CsvSyntax& syntax);

  /// Takes a copy of `text` as one row, whatever line ends it holds.
  void split_row(std::string_view text, const CsvSyntax& syntax);

  /// Each row, without its line end.
  std::span<const std::string_view> texts() const { return texts_; }
  Row operator[](std::size_t row);

  bool has_quotes() const { return has_quotes_; }

  /// Whether those rows are known to need no check of their own: they are UTF-8, and have that many cells and no
  /// quotes.
  bool are_plain(std::size_t first, std::size_t count, std::size_t width) const {
    const auto is_as_wide = [width](CellEnds cells) { return cells.size() == width; };
    return !has_quotes_ && marks_.is_all_utf8() &&
           std::ranges::all_of(std::span(cells_).subspan(first, count), is_as_wide);
  }

  /// Whether some row starts with `#`.
  bool has_hash_rows() const { return has_hash_rows_; }

 private:
  using Position = Marks::Position;

  /// Where a row's cells end. The position before the first is that of the line end above.
  using CellEnds = std::span<const Position>;

  template <bool kIsOneRow, class OnLineEnd>
  void find_cells(PaddedText text, const CsvSyntax& syntax, OnLineEnd on_line_end);

  Cell unquote(std::string_view cell);

  Marks marks_;
  const char* text_ = nullptr;
  bool has_quotes_ = false;
  bool has_hash_rows_ = false;
  std::vector<std::string_view> texts_;
  std::vector<CellEnds> cells_;
  std::string copy_;
  std::string unescaped_;
};

class CsvRows::Row {
 public:
  Row(CsvRows& rows, std::string_view text, CellEnds ends)
      : rows_(rows), start_(rows.text_), text_(text), ends_(ends) {}

  std::string_view text() const { return text_; }
  std::size_t size() const { return ends_.size(); }
  bool is_utf8() const { return rows_.marks_.is_utf8(text_); }

  /// Throws MalformedRecord if a quote is out of place. Such a cell takes the rest of its row, so it is the last.
  void check_quotes() const {
    if (rows_.has_quotes_) (*this)[size() - 1];
  }

  /// A quoted cell lasts only until the next is asked for.
  Cell operator[](std::size_t index) const {
    const Position* const end = ends_.data() + index;
    const std::string_view cell(start_ + Position{end[-1] + 1}, std::min(start_ + *end, text_.data() + text_.size()));
    return rows_.has_quotes_ && (*cell.data() == '"' || *cell.data() == ' ') ? rows_.unquote(cell) : Cell{cell};
  }

 private:
  CsvRows& rows_;
  const char* start_;
  std::string_view text_;
  CellEnds ends_;
};

inline CsvRows::Row CsvRows::operator[](std::size_t row) { return {*this, texts_[row], cells_[row]}; }

}  // namespace millrace::detail
