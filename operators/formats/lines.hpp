#pragma once

#include <millrace/engine/base/text.hpp>

#include <string>
#include <string_view>

namespace millrace {

/// The plain text format. Reading gives each line as a std::string, and writing shows each record as print() does.
struct Lines {
  using Record = std::string;
  using Exactly = Lines;

  /// parse() and parse_over() copy the line's bytes unchanged.
  static std::string parse(std::string_view line) { return std::string(line); }
  static void parse_over(std::string_view line, std::string& record) { record.assign(line); }

  /// Appends the record as print() shows it.
  template <class T>
  static void write(const T& record, std::string& out) {
    static_assert(
        detail::Printable<T>,
        "To be printed, a class that hides its members needs a fmt::formatter, an operator<< or MILLRACE_RECORD.");
    detail::append_text(out, record);
  }
};

}  // namespace millrace
