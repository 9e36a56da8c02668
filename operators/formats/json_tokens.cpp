#include <millrace/operators/formats/json_tokens.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/text.hpp>
#include <millrace/engine/base/utf8.hpp>

namespace millrace::detail {
namespace {

void append_utf8(std::string& out, std::uint32_t point) {
  if (point < 0x80) return out.push_back(static_cast<char>(point));
  int following = 1 + (point >= 0x800 ? 1 : 0) + (point >= 0x10000 ? 1 : 0);
  out += static_cast<char>(0xFF80U >> following | point >> 6 * following);
  while (following-- > 0) out += static_cast<char>(0x80 | (point >> 6 * following & 0x3F));
}

}  // namespace

void throw_json_too_deep() { throw MalformedRecord("the JSON nests {} deep or more", kJsonDepthLimit); }

std::optional<PaddedText> unescape_json(std::string_view spelt, std::string& buffer) {
  buffer.clear();
  for (std::size_t escape = 0; (escape = spelt.find('\\')) != std::string_view::npos;) {
    buffer += spelt.substr(0, escape);
    spelt.remove_prefix(escape);
    if (spelt[1] != 'u') {
      buffer += std::string_view("\"\\/\b\f\n\r\t").at(JsonTokens::kEscapeLetters.find(spelt[1]));
      spelt.remove_prefix(2);
      continue;
    }
    const auto take_unit = [&spelt] {
      std::uint32_t unit = 0;
      std::from_chars(spelt.data() + 2, spelt.data() + 6, unit, 16);
      spelt.remove_prefix(6);
      return unit;
    };
    constexpr std::uint32_t kHigh = 0xD800;
    constexpr std::uint32_t kLow = 0xDC00;
    constexpr std::uint32_t kHalves = 0x400;
    std::uint32_t point = take_unit();
    if (point - kHigh < 2 * kHalves) {
      const std::uint32_t low = point < kLow && spelt.starts_with("\\u") ? take_unit() : 0;
      if (low - kLow >= kHalves) return std::nullopt;
      point = 0x10000 + (point - kHigh) * kHalves + (low - kLow);
    }
    append_utf8(buffer, point);
  }
  buffer += spelt;
  return PaddedText(buffer, 0, buffer.size());
}

void require_json(std::string_view text) {
  const auto refuse = [text](std::string_view cause) {
    throw MalformedRecord("{} is not one whole JSON value: {}", excerpt(text), cause);
  };
  if (!is_utf8(text)) refuse("it is not UTF-8 (see ReadOptions::encoding)");
  std::string buffer;
  Marks marks;
  const PaddedText padded = PaddedText::copy_of(text, buffer);
  JsonTokens tokens(padded, marks);
  const bool has_value = tokens.skip_value();
  if (tokens.at_end()) return has_value ? void() : refuse("it ends too soon");
  const std::string rest = excerpt({tokens.at(), padded.data() + padded.size()});
  refuse(has_value ? fmt::format("{} follows it, which only read_json() allows", rest) : "it goes wrong at " + rest);
}

}  // namespace millrace::detail
