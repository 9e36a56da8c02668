#pragma once

// Finding where CSV rows end, and cutting a row into cells.

#include <csv.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::detail {

/// Finds the newlines that are not inside a quoted cell. It has to run ahead of the parser, on one thread, so it looks
/// only at quotes.
///
/// A quote opens a cell only at the cell's start. If the quote that would close it is not at a cell's end, or never
/// comes, the opening one is broken, and its row ends with its line. So one bad row never swallows the next.
class RowEnds {
 public:
  explicit RowEnds(char separator) : separator_(separator) {}

  /// Both return npos if there is no such end. Unless `complete`, more text may follow.
  std::size_t first(std::string_view text, bool complete) const;
  std::size_t last(std::string_view text) const;

  /// Where to go on from after the quote at `quote`, or npos if that depends on text still to come.
  std::size_t skip_quoted(std::string_view text, std::size_t quote, bool complete) const;

 private:
  bool opens_cell(std::string_view text, std::size_t quote) const;

  char separator_;
};

struct Cell {
  std::string_view text;
  bool quoted = false;
};

/// Cuts one row into cells. libcsv checks and unescapes the quoted ones. Threads: one at a time.
class CellSplitter {
 public:
  CellSplitter();
  CellSplitter(const CellSplitter&) = delete;
  CellSplitter& operator=(const CellSplitter&) = delete;
  ~CellSplitter();

  /// The cells last until the next call. Throws MalformedRecord if a quote is out of place.
  std::span<const Cell> split(std::string_view row, char separator);

 private:
  std::string_view unquote(std::string_view cell);

  csv_parser parser_{};
  std::vector<Cell> cells_;
  std::string unquoted_;
};

}  // namespace millrace::detail
