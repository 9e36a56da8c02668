#pragma once

#include <concepts>
#include <string_view>

namespace millrace::detail {

/// A format that can parse into a record that has been used, and so spare an allocation for each long string.
template <class Format, class Record>
concept ParsesOver = requires(Format& format, Record& record) {
  requires std::same_as<Format, typename Format::Exactly>;  // A class derived from it may parse in its own way.
  format.parse_over(std::string_view(), record);
};

}  // namespace millrace::detail
