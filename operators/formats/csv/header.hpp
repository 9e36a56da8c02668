#pragma once

#include <millrace/operators/formats/csv/columns.hpp>
#include <millrace/operators/formats/csv/numbers.hpp>
#include <millrace/operators/formats/csv/options.hpp>
#include <millrace/operators/formats/csv/rows.hpp>
#include <millrace/operators/formats/layout.hpp>

namespace millrace::detail {

/// What the start of one CSV file says about the rest.
struct CsvLayout final : Layout {
  static constexpr std::size_t kAbsent = static_cast<std::size_t>(-1);

  /// The layout of rows with no header: the record's columns, in order.
  CsvLayout(const Shape& record, const CsvOptions& options, char separator);

  std::size_t end_of_last(std::string_view text) const override;
  bool goes_on_with(std::string_view line) const override;

  CsvSyntax syntax;
  NumberStyle numbers;
  std::vector<std::string> header;    ///< Its cells, if the file has one.
  std::string title;                  ///< The first cell of the file, if that is above the header.
  std::vector<std::string> names;     ///< Of each cell of a row.
  std::vector<std::size_t> cell_for;  ///< For each of the record's columns.
  std::size_t fewest_cells = 0;       ///< A row needs this many. Later cells are unused, and may be missing.
  bool padded = false;           ///< The header has spaces after its separators, so those in texts are padding too.
  bool doubts_comments = false;  ///< The user has not said whether a line that looks like a comment is one.
  bool doubts_quotes = false;    ///< The file has tabs, and the user has not said whether it quotes its cells.
};

/// `#fff` and `#1` are values, but people put a space before the words of a comment.
inline bool looks_like_comment(std::string_view row) { return row.starts_with("# ") || row == "#"; }

/// Finds the header, passing over any title above it, and matches it with the record. Throws Error if it cannot.
std::optional<Header> read_csv_header(const Shape& record, const CsvOptions& options, std::string_view start,
                                      bool complete);

}  // namespace millrace::detail
