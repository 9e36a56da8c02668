#pragma once

#include <string>
#include <string_view>

namespace millrace {

/// Bytes that need not be text. JSON and CSV show `%` and each byte that is not UTF-8 as `%` and two hex digits, and
/// read that back.
struct Bytes : std::string {
  using std::string::string;
  explicit Bytes(std::string bytes) : std::string(std::move(bytes)) {}
};

/// The text of one JSON value of any type, exactly as it was read. from_json() can parse it later.
struct RawJson : std::string {
  using std::string::string;
  explicit RawJson(std::string text) : std::string(std::move(text)) {}
};

namespace detail {

bool is_utf8(std::string_view text);

/// Replaces each byte that is not UTF-8 with `%` and two hex digits.
std::string escape_invalid_utf8(std::string_view text);

/// The text form of Bytes, and its inverse.
std::string encode_bytes(std::string_view bytes);
std::string decode_bytes(std::string_view text);

}  // namespace detail
}  // namespace millrace
