#include <millrace/operators/formats/decimals.hpp>

#include <fast_float/fast_float.h>

namespace millrace::detail {

[[gnu::noinline]] std::optional<double> read_long_decimal(std::string_view text, char mark) {
  constexpr std::size_t kLongest = 64;  // Such a number is always within a double's range.
  const fast_float::parse_options options(fast_float::chars_format::fixed, mark);
  double number = 0;
  const auto [end, error] = fast_float::from_chars_advanced(text.begin(), text.end(), number, options);
  return error == std::errc() && end == text.end() && text.size() <= kLongest ? std::optional(number) : std::nullopt;
}

}  // namespace millrace::detail
