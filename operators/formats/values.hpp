#pragma once

// Storing a parsed value in a field that is known only by its shape. Each throws MalformedRecord if it does not fit.

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/quick_move.hpp>
#include <millrace/operators/formats/iso_time.hpp>
#include <millrace/operators/formats/shape.hpp>

#include <algorithm>

namespace millrace::detail {

void store_long_text(std::string& field, std::string_view text);

/// Stores text in a string field. It reads up to 16 bytes past the text, which makes a short one quicker to copy.
inline void store_text(const Shape& shape, void* field, std::string_view text) {
  if (shape.is_compact) return void(*static_cast<CompactString*>(field) = text);
  auto* const stored = static_cast<std::string*>(field);
  if (!kStringsHoldShortText || text.size() > kShortChars) return store_long_text(*stored, text);
  // Records are used again and again. If a string kept its memory, a few long texts would in time put all on the heap.
  std::destroy_at(stored);
  new (stored) std::string(short_string(text.data(), text.size()));
}

/// Throws an error of the same class, whose message starts with `place`, such as a column's name.
[[noreturn]] void throw_at(std::string_view place, const MalformedRecord& error);

[[noreturn]] void throw_time_out_of_range();

inline void store_time(const Shape& shape, void* field, const Moment& moment) {
  if (!shape.set_time(field, moment.seconds, moment.fraction)) throw_time_out_of_range();
}

/// A whole number of up to 64 bits, such as `12`, `12.0` or `1.2e1`.
std::optional<__int128_t> integer_from(std::string_view text);

void store_integer(const Shape& shape, void* field, __int128_t value);
void store_enumerator(const Shape& shape, void* field, std::string_view name);
void store_float(void* field, double value);

inline void store_floating(const Shape& shape, void* field, double value) {
  if (shape.size != sizeof value) return store_float(field, value);
  std::memcpy(field, &value, sizeof value);
}

/// Whether two names are the same but for letter case and the spaces around them.
bool same_name(std::string_view left, std::string_view right);

/// Whether `text` is one of the ways in which people mark a missing number, such as `n/a`.
bool means_no_value(std::string_view text);

inline std::string_view trimmed(std::string_view text) {
  const auto blank = [](char letter) {
    return letter <= ' ' && (letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n');
  };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace millrace::detail
