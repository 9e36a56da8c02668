#include <millrace/engine/base/utf8.hpp>

#include <fmt/core.h>
#include <simdjson.h>

#include <charconv>

namespace millrace::detail {
namespace {

/// The length of the character that `text` starts with, or 0 if it starts with none.
std::size_t character_length(std::string_view text) {
  if (static_cast<signed char>(text.front()) >= 0) return 1;
  for (std::size_t length = 2; length <= 4; ++length) {
    if (is_utf8(text.substr(0, length))) return length;
  }
  return 0;
}

std::string escape(std::string_view text, bool percent_too) {
  std::string escaped;
  while (!text.empty()) {
    const std::size_t length = percent_too && text.front() == '%' ? 0 : character_length(text);
    escaped += length > 0 ? text.substr(0, length) : fmt::format("%{:02X}", static_cast<unsigned char>(text.front()));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return escaped;
}

}  // namespace

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text.data(), text.size()); }

std::string escape_invalid_utf8(std::string_view text) { return escape(text, false); }
std::string encode_bytes(std::string_view bytes) { return escape(bytes, true); }

std::string decode_bytes(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escaped = text.size() >= 3 && text.front() == '%' &&
                         std::from_chars(&text[1], &text[1] + 2, byte, 16).ptr == &text[1] + 2;
    bytes += escaped ? static_cast<char>(byte) : text.front();
    text.remove_prefix(escaped ? 3 : 1);
  }
  return bytes;
}

}  // namespace millrace::detail
