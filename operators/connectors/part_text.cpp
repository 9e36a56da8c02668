#include <millrace/operators/connectors/part_text.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/formats/transcoder.hpp>

namespace millrace::detail {

PartText::PartText(const TextRules& rules, std::string name, bool keeps_hash) : rules_(rules), name_(std::move(name)) {
  if (keeps_hash) hash_.emplace();
}

Arrival PartText::read(std::string& buffer, std::size_t end, std::size_t wanted, const ReadBytes& read_bytes) {
  if (buffer.size() < end + wanted) buffer.resize(end + wanted);
  const Arrival arrival = read_bytes({&buffer[end], wanted});
  count({&buffer[end], arrival.count});
  if (is_verbatim() || arrival.kind == Arrival::Kind::nothing) return arrival;
  const std::string text = convert(buffer.substr(end, arrival.count), arrival.kind);
  if (buffer.size() < end + text.size()) buffer.resize(end + text.size());
  return {arrival.kind, text.copy(&buffer[end], text.size())};
}

void PartText::count(std::string_view bytes) {
  bytes_ += bytes.size();
  if (hash_) hash_->add(bytes);
}

std::string PartText::convert(std::string bytes, Arrival::Kind kind) try {
  if (start_) {
    const auto encoding = encoding_of(*start_ += bytes, kind != Arrival::Kind::bytes, rules_.options.encoding);
    if (!encoding) return {};
    if (!encoding->empty()) filters_.push_back(make_transcoder(*encoding));
    if (rules_.make_framer != nullptr) filters_.push_back(rules_.make_framer());
    bytes = *std::exchange(start_, std::nullopt);
  }
  for (const std::unique_ptr<TextFilter>& filter : filters_) {
    std::string out;
    out.reserve(bytes.size() + bytes.size() / 8);
    filter->append(bytes, out);
    if (kind == Arrival::Kind::end) filter->finish(out);
    bytes = std::move(out);
  }
  return bytes;
} catch (const Error& error) {
  throw Error("{}: {}", name_, error.what());
}

}  // namespace millrace::detail
