#include <millrace/operators/formats/json_writer.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/formats/json_tokens.hpp>

#include <algorithm>
#include <iterator>

namespace millrace::detail {
namespace {

/// Whether it is ASCII that needs no escape. With no early exit, the compiler turns the loop into vector code.
bool is_plain(std::string_view text) {
  std::uint8_t special = 0;
  for (const char letter : text)
    special |= letter == '"' || letter == '\\' || static_cast<signed char>(letter) < ' ' ? 1 : 0;
  return special == 0;
}

}  // namespace

void throw_not_utf8(std::string_view text) {
  throw Error("{} is not UTF-8. Convert it, or keep it in a field of type millrace::Bytes.", excerpt(text));
}

void append_raw_json(std::string& out, std::string_view text) {
  if (text.empty()) text = "null";
  require_json(text);
  const auto is_line_end = [](char letter) { return letter == '\n' || letter == '\r'; };
  std::ranges::replace_copy_if(text, std::back_inserter(out), is_line_end, ' ');
}

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  if (is_plain(text)) {
    out += text;
  } else {
    if (!is_utf8(text)) throw_not_utf8(text);
    for (const char letter : text) {
      constexpr std::string_view kEscaped = "\"\\\n\r\t";
      if (const std::size_t kind = kEscaped.find(letter); kind != std::string_view::npos) {
        (out += '\\') += "\"\\nrt"[kind];
      } else if (static_cast<unsigned char>(letter) < ' ') {
        out += fmt::format("\\u{:04x}", static_cast<int>(letter));
      } else {
        out += letter;
      }
    }
  }
  out += '"';
}

}  // namespace millrace::detail
