#include <millrace/operators/connectors/part_text.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/formats/transcoder.hpp>

namespace millrace::detail {

PartText::PartText(const TextRules& rules, std::string name, bool keeps_hash) : rules_(rules), name_(std::move(name)) {
  if (keeps_hash) hash_.emplace();
}

ReadResult PartText::read(std::string& buffer, std::size_t end, std::size_t wanted, const ReadBytes& read_bytes) {
  if (buffer.size() < end + wanted) buffer.resize(end + wanted);
  const ReadResult result = read_bytes({&buffer[end], wanted});
  count({&buffer[end], result.count});
  if (is_verbatim() || result.kind == ReadResult::Kind::nothing) return result;
  const std::string text = convert(buffer.substr(end, result.count), result.kind);
  if (buffer.size() < end + text.size()) buffer.resize(end + text.size());
  return {result.kind, text.copy(&buffer[end], text.size())};
}

void PartText::count(std::string_view bytes) {
  bytes_ += bytes.size();
  if (hash_) hash_->add(bytes);
}

std::string PartText::convert(std::string bytes, ReadResult::Kind kind) try {
  if (start_) {
    const auto encoding = encoding_of(*start_ += bytes, kind != ReadResult::Kind::bytes, rules_.options.encoding);
    if (!encoding) return {};
    if (!encoding->empty()) filters_.push_back(make_transcoder(*encoding));
    if (rules_.make_framer != nullptr) filters_.push_back(rules_.make_framer());
    bytes = *std::exchange(start_, std::nullopt);
  }
  for (const std::unique_ptr<TextFilter>& filter : filters_) {
    std::string out;
    out.reserve(bytes.size() + bytes.size() / 8);
    filter->append(bytes, out);
    if (kind == ReadResult::Kind::end) filter->finish(out);
    bytes = std::move(out);
  }
  return bytes;
} catch (const Error& error) {
  throw Error("{}: {}", name_, error.what());
}

}  // namespace millrace::detail
