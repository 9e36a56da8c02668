#include <millrace/operators/formats/values.hpp>

#include <millrace/engine/base/configuration.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace millrace::detail {
namespace {

template <class Bits>
void store_bits(void* field, __int128_t value) {
  const auto bits = static_cast<Bits>(value);
  std::memcpy(field, &bits, sizeof bits);
}

char lower(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter; }

}  // namespace

[[gnu::noinline]] void store_long_text(std::string& field, std::string_view text) { field.assign(text); }

void store_integer(const Shape& shape, void* field, __int128_t value) {
  const __int128_t limit = __int128_t{1} << (8 * shape.size - (shape.is_signed ? 1 : 0));
  if (value >= limit || value < (shape.is_signed ? -limit : 0)) {
    throw MalformedRecord("{} does not fit in {} {}-bit integer", value, shape.is_signed ? "a signed" : "an unsigned",
                          8 * shape.size);
  }
  if (shape.size == 8) return store_bits<std::uint64_t>(field, value);
  if (shape.size == 4) return store_bits<std::uint32_t>(field, value);
  if (shape.size == 2) return store_bits<std::uint16_t>(field, value);
  store_bits<std::uint8_t>(field, value);
}

std::optional<__int128_t> integer_from(std::string_view text) {
  if (std::int64_t number = 0; parse_setting(text, number)) return number;
  if (std::uint64_t number = 0; parse_setting(text, number)) return number;
  // Some writers give every number a decimal point. Up to 2^53 that loses nothing.
  double number = 0;
  if (!parse_setting(text, number) || std::trunc(number) != number || std::abs(number) >= 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(number);
}

void store_float(void* field, double value) {
  const auto narrow = static_cast<float>(value);
  if (std::isinf(narrow) && !std::isinf(value)) throw MalformedRecord("{} does not fit in a float", value);
  std::memcpy(field, &narrow, sizeof narrow);
}

void throw_at(std::string_view place, const MalformedRecord& error) {
  if (dynamic_cast<const MisreadInput*>(&error) != nullptr) throw MisreadInput("{}: {}", place, error.what());
  throw MalformedRecord("{}: {}", place, error.what());
}

void throw_time_out_of_range() { throw MalformedRecord("the time is out of its type's range"); }

void store_enumerator(const Shape& shape, void* field, std::string_view name) {
  auto found = std::ranges::find(shape.enumerators, name, &Shape::Enumerator::name);
  if (found == shape.enumerators.end()) {
    found = std::ranges::find_if(shape.enumerators, [name](const auto& known) { return same_name(known.name, name); });
  }
  if (found != shape.enumerators.end())
    return store_integer(shape, field,
                         shape.is_signed ? __int128_t{found->value} : static_cast<std::uint64_t>(found->value));
  if (std::int64_t number = 0; parse_setting(name, number)) return store_integer(shape, field, number);
  std::vector<std::string_view> names;
  for (const Shape::Enumerator& known : shape.enumerators) names.push_back(known.name);
  throw MalformedRecord("{} is none of {}", excerpt(name), fmt::join(names, ", "));
}

bool means_no_value(std::string_view text) {
  static constexpr std::array<std::string_view, 5> kMarks{"null", "n/a", "na", "#n/a", "\\N"};
  return std::ranges::any_of(kMarks, [text](std::string_view mark) { return same_name(text, mark); });
}

bool same_name(std::string_view left, std::string_view right) {
  return std::ranges::equal(trimmed(left), trimmed(right), {}, lower, lower);
}

}  // namespace millrace::detail
