#pragma once

#include <millrace/operators/formats/time_options.hpp>

#include <optional>
#include <string>
#include <vector>

namespace millrace {

/// What is left unset, a reader works out from the file, and stops with a message where it cannot be sure.
struct CsvOptions {
  char separator = 0;            ///< A reader looks for a comma, a semicolon, a tab or a bar. A writer uses a comma.
  char decimal = 0;              ///< `.` or `,`. The other one may then group thousands.
  std::optional<bool> header{};  ///< Whether a row names the columns. By default it does, except for tuples.
  std::size_t skip_lines = 0;    ///< Lines to pass over before the header or the first row.
  std::vector<std::string> columns{};  ///< For writing: the header of a tuple, or the keys of a map.
  bool escape_formulas = true;         ///< For writing: put `'` before a text that a spreadsheet would run.
  TimeOptions time{};
  std::optional<bool> quoting{};  ///< Whether `"` may enclose a cell. If false, it is a character like any other.
  std::optional<char> comment{};  ///< A line that starts with it is passed over. With 0, there are no comments.
};

}  // namespace millrace
