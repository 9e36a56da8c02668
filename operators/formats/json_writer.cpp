#include <millrace/operators/formats/json_writer.hpp>

#include <millrace/engine/core/error.hpp>
#include <millrace/operators/formats/plain_json.hpp>

namespace millrace::detail {

void throw_not_utf8(std::string_view text) {
  throw Error("{} is not UTF-8. Convert it, or keep it in a field of type millrace::Bytes.", excerpt(text));
}

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  if (skip_plain_json(text.begin(), text.end()) == text.end()) {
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
