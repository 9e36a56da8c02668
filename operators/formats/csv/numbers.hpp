#pragma once

// Numbers as people and spreadsheets write them.

#include <millrace/operators/formats/decimals.hpp>

#include <string>
#include <string_view>

namespace millrace::detail {

/// What is known about a file's decimal mark. It settles whether `1,234` is about one, or about a thousand.
class NumberStyle {
 public:
  /// `stated` is the user's decimal mark, or 0.
  NumberStyle(char stated, char separator) : stated_(stated), separator_(separator), usual_mark_(usual_mark()) {}

  /// Learns from any cell that can be read only one way, such as `1,5` or `1,234.5`.
  void observe(std::string_view cell);

  /// Both throw MalformedRecord, and read up to eight bytes past the cell.
  double floating(std::string_view cell) const {
    double number = 0;
    return read_decimal(cell, usual_mark_, number) ? number : unusual_floating(cell);
  }
  __int128_t integer(std::string_view cell) const {
    std::int64_t number = 0;
    return read_integer(cell, number) ? number : unusual_integer(cell);
  }

 private:
  double unusual_floating(std::string_view cell) const;
  __int128_t unusual_integer(std::string_view cell) const;

  /// The cell as std::from_chars takes it.
  std::string normalised(std::string_view cell) const;
  char decimal_mark(std::string_view cell) const;
  bool point_is_decimal() const;
  char usual_mark() const;

  char stated_;
  char separator_;
  bool point_seen_ = false;
  bool comma_seen_ = false;
  char usual_mark_;  // Where a number has one of these and no other mark, it is the decimal one.
};

}  // namespace millrace::detail
