#include <millrace/operators/connectors/text_rules.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/formats/transcoder.hpp>

#include <algorithm>

namespace millrace::detail {

TextRules::TextRules(ReadOptions given, HeaderReader header_reader, std::unique_ptr<TextFilter> (*framer)())
    : options(std::move(given)), read_header(std::move(header_reader)), make_framer(framer) {
  // This limit keeps every block short enough to be a PaddedText.
  constexpr std::size_t kLargestRecordLimit = std::size_t{2} << 30;
  options.max_record_bytes = std::min(options.max_record_bytes, kLargestRecordLimit);
  if (!options.encoding.empty()) make_transcoder(options.encoding);
}

std::optional<std::size_t> TextRules::settle_layout(Part& part, std::string_view text, bool complete) const {
  const std::size_t mark = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  std::optional<Header> header;
  try {
    header = read_header ? read_header(text.substr(mark), complete) : Header{std::make_shared<Layout>(record_end())};
  } catch (const Error& error) {
    throw Error("{}: {}", part.name, error.what());
  }
  if (!header) return std::nullopt;
  part.layout = std::move(header->layout);
  return mark + header->length;
}

void TextRules::throw_record_too_large(const Part& part, std::uint64_t line) const {
  throw Error(
      "{} line {} starts a record of over {} bytes. Look for a missing newline or quote, or raise max_record_bytes.",
      part.name, line, options.max_record_bytes);
}

}  // namespace millrace::detail
