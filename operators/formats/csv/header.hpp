#pragma once

#include <millrace/operators/formats/csv/columns.hpp>
#include <millrace/operators/formats/csv/numbers.hpp>
#include <millrace/operators/formats/csv/options.hpp>
#include <millrace/operators/formats/csv/row_ends.hpp>
#include <millrace/operators/formats/layout.hpp>

namespace millrace::detail {

/// What the start of one CSV file says about the rest.
struct CsvLayout final : Layout {
  static constexpr std::size_t kAbsent = static_cast<std::size_t>(-1);

  /// The layout of rows with no header: the record's columns, in order.
  CsvLayout(const Shape& record, const CsvOptions& options, char separator);

  std::size_t end_of_last(std::string_view text) const override { return RowEnds(separator).last(text); }

  char separator;
  NumberStyle numbers;
  std::vector<std::string> names;     ///< Of each cell of a row.
  std::vector<std::size_t> cell_for;  ///< For each of the record's columns.
  bool padded = false;  ///< The header has spaces after its separators, so those in texts are padding too.
  bool empty_rows_are_records = false;  ///< Every column is optional.
};

/// Finds the header, passing over any title above it, and matches it with the record. Throws Error if it cannot.
std::optional<Header> read_csv_header(const Shape& record, const CsvOptions& options, std::string_view start,
                                      bool complete);

}  // namespace millrace::detail
