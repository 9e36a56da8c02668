#pragma once

// Numbers from text. Each function may read eight bytes past it.
//
// Most numbers in files are short, and a loop over their digits would end on a wrong guess about every other time. So
// up to eight characters are handled as one word.

#include <boost/endian/conversion.hpp>

#include <bit>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace millrace::detail {

/// Eight bytes of text, with '0' taken from each, so that a digit is its value.
inline std::uint64_t load_digits(const char* text) {
  return boost::endian::load_little_u64(reinterpret_cast<const unsigned char*>(text)) ^ 0x3030303030303030;
}

/// Sets the top bit of each byte from load_digits() that is not a digit. A byte that follows one beyond ASCII may count
/// as none too.
inline std::uint64_t non_digits(std::uint64_t digits) {
  return (digits | (digits + 0x7676767676767676)) & 0x8080808080808080;
}

/// The number that eight digits spell. It joins them in pairs, then fours, then all.
inline std::uint32_t value_of(std::uint64_t digits) {
  const std::uint64_t pairs = (digits * (10 << 8 | 1)) >> 8 & 0x00FF00FF00FF00FF;
  const std::uint64_t fours = (pairs * (100 << 16 | 1)) >> 16 & 0x0000FFFF0000FFFF;
  return static_cast<std::uint32_t>((fours * (10'000ULL << 32 | 1)) >> 32);
}

/// Like std::from_chars, on the whole text.
inline bool read_integer(std::string_view text, std::int64_t& number) {
  if (text.size() - 1 < 8) {
    const std::uint64_t digits = load_digits(text.data()) << (64 - 8 * text.size());
    number = value_of(digits);
    if (non_digits(digits) == 0) return true;
  }
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

/// read_decimal(), for a text of any length.
std::optional<double> read_long_decimal(std::string_view text, char mark);

/// Reads a number such as `-12.5`, exactly as std::from_chars would. Returns false if it has an exponent or a thousands
/// mark, or is very long.
inline bool read_decimal(std::string_view text, char mark, double& number) {
  // By the sign, and then by the byte that holds the mark.
  static constexpr double kDivisors[2][8]{{1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1},
                                          {-1e7, -1e6, -1e5, -1e4, -1e3, -1e2, -1e1, -1}};
  const std::size_t sign = *text.data() == '-' ? 1 : 0;
  const std::size_t size = text.size() - sign;
  if (size - 1 >= 8) {
    const std::optional<double> read = read_long_decimal(text, mark);
    number = read.value_or(0);
    return read.has_value();
  }
  std::uint64_t digits = load_digits(text.data() + sign) << (64 - 8 * size);
  std::size_t mark_at = 7;
  if (const std::uint64_t others = non_digits(digits); others != 0) {
    mark_at = static_cast<std::size_t>(std::countr_zero(others)) / 8;
    if ((others & (others - 1)) != 0 || text[text.size() + mark_at - 8] != mark || size == 1) return false;
    digits = (digits & -(others << 1)) | (digits & ((others >> 7) - 1)) << 8;
  }
  number = value_of(digits) / kDivisors[sign][mark_at];  // Both are exact, so the quotient is rounded once.
  return true;
}

}  // namespace millrace::detail
