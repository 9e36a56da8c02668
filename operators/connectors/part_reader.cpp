#include <millrace/operators/connectors/part_reader.hpp>

#include <millrace/operators/formats/values.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

bool is_last(ReadResult result) {
  return result.kind == ReadResult::Kind::end || result.kind == ReadResult::Kind::broken;
}

}  // namespace

PartReader::PartReader(const TextRules& rules, Part part, bool is_live, bool keeps_hash)
    : rules_(rules),
      part_(std::make_shared<Part>(std::move(part))),
      text_(rules, part_->name, keeps_hash),
      is_live_(is_live) {}

bool PartReader::fill(TextBlock& block, std::size_t bytes, const ReadBytes& read_bytes) {
  using Kind = ReadResult::Kind;
  std::string& buffer = block.buffer;
  std::size_t begin = 0;
  std::size_t end = carried_.size();
  if (buffer.size() < end) buffer.resize(end);
  carried_.copy(buffer.data(), end);
  while (true) {
    const bool wants_sample = !part_->layout && rules_.read_header;
    const std::size_t least = wants_sample ? kSampleBytes : 0;
    // Reading as much again as is in hand keeps the work on a long record linear.
    const std::size_t wanted = std::max({bytes, std::min(end, rules_.options.max_record_bytes / 8), least});
    const bool stops_waiting = std::exchange(stops_waiting_, false);
    const ReadResult result = stops_waiting ? ReadResult{Kind::nothing} : text_.read(buffer, end, wanted, read_bytes);
    has_ended_ = is_last(result);
    const bool has_full_sample = end < kSampleBytes && end + result.count >= kSampleBytes;
    end += result.count;
    if (!is_live_ && !has_ended_ && end < least) continue;

    const bool is_complete = has_ended_ || stops_waiting;
    const bool is_promising =
        may_have_whole_record({buffer.data(), end}, wants_sample ? end : result.count, has_ended_);
    const bool is_worth_a_look = is_complete || (result.kind != Kind::nothing && (is_promising || has_full_sample));
    std::string_view text(&buffer[begin], end - begin);
    std::size_t length = 0;
    if (is_worth_a_look && (part_->layout || skip_header(text, is_complete))) {
      begin = end - text.size();
      length = result.kind == Kind::end ? text.size() : part_->layout->end_of_last(text) + 1;
    }
    if (length > 0 || result.kind != Kind::bytes) {
      give(block, text, length);
      line_ += count_newlines(block.text);
      return length > 0;
    }
    if (part_->layout || text.size() > 2 * kSampleBytes) check_record_size(text.size());
  }
}

/// A part whose lines end in a bare CR has those turned into newlines.
bool PartReader::may_have_whole_record(std::span<char> all, std::size_t fresh, bool part_ended) {
  const auto has = [](std::span<char> bytes, char wanted) {
    return std::string_view(bytes.data(), bytes.size()).contains(wanted);
  };
  if (!part_->layout && !old_mac_line_ends_ && (part_ended || all.size() >= kSampleBytes) && !has(all, '\n') &&
      has(all, '\r')) {
    old_mac_line_ends_ = part_ended || has(all.first(all.size() - 1), '\r');
    fresh = all.size();
  }
  if (old_mac_line_ends_) std::ranges::replace(all.last(fresh), '\r', '\n');
  return has(all.last(fresh), rules_.record_end());
}

bool PartReader::skip_header(std::string_view& text, bool complete) {
  const std::string_view first_line = trimmed(text).substr(0, trimmed(text).find('\n'));
  if (earlier_ && !first_line.empty() && earlier_->layout->goes_on_with(first_line)) {
    part_->layout = earlier_->layout;
    part_->sample = earlier_->sample;
    part_->sample_is_whole = has_header_ = has_inherited_sample_ = true;
    return true;
  }
  const std::optional<std::size_t> length = rules_.settle_layout(*part_, text, complete);
  if (!length) return false;
  has_header_ = *length > (text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  sample_bytes_ = text.size();
  part_->sample = rules_.read_header ? text : "";
  part_->sample_is_whole = complete;
  part_->is_plain_file = part_->is_plain_file && text_.is_verbatim() && !old_mac_line_ends_;
  line_ += count_newlines(text.substr(0, *length));
  text.remove_prefix(*length);
  return true;
}

void PartReader::follow_on(const std::string& sample, std::string line) {
  if (!sample.empty())
    rules_.settle_layout(earlier_.emplace(Part{.name = part_->name, .sample = sample}), sample, true);
  if (line.empty()) return;
  carried_ = std::move(line);
  has_inherited_sample_ = true;  // Its sample will hold that line, which reading it again would not give.
}

bool PartReader::stop_waiting() {
  stops_waiting_ =
      !part_->layout && !trimmed(std::string_view(carried_).substr(0, find_last(carried_, '\n') + 1)).empty();
  return stops_waiting_;
}

/// `text` is in the block's buffer, and ends with the last byte read. The block gets the first `length` bytes, and the
/// rest is carried over.
void PartReader::give(TextBlock& block, std::string_view text, std::size_t length) {
  carried_ = text.substr(length);
  carried_newlines_ = count_newlines(carried_);
  carried_bytes_.store(carried_.size(), std::memory_order_relaxed);
  block.part = part_;
  block.first_line = line_;
  block.offset = text_.bytes() - text.size();
  block.text = PaddedText(block.buffer, static_cast<std::size_t>(text.data() - block.buffer.data()), length);
}

/// A record that is longer than a block is left to fill(), which reads it in growing steps.
bool PartReader::may_claim(std::size_t bytes) const {
  constexpr std::size_t kLeastClaim = 1 << 10;
  return part_->layout && part_->is_plain_file &&
         bytes >= std::max(kLeastClaim, carried_bytes_.load(std::memory_order_relaxed));
}

void PartReader::cut_claimed(TextBlock& block, std::size_t begin, std::size_t size, std::uint64_t newlines) {
  std::string& buffer = block.buffer;
  text_.count({&buffer[begin], size});
  if (carried_.size() > begin) {
    if (buffer.size() < carried_.size() + size) buffer.resize(carried_.size() + size);
    std::memmove(&buffer[carried_.size()], &buffer[begin], size);
    begin = carried_.size();
  }
  begin -= carried_.size();
  carried_.copy(&buffer[begin], carried_.size());
  newlines += carried_newlines_;
  const std::string_view text(&buffer[begin], carried_.size() + size);
  give(block, text, part_->layout->end_of_last(text) + 1);
  line_ += newlines - carried_newlines_;
  if (block.text.empty()) check_record_size(carried_.size());
}

PartPosition PartReader::position() const {
  return {line_,
          text_.bytes(),
          text_.hash(),
          sample_bytes_,
          old_mac_line_ends_,
          carried_,
          has_inherited_sample_ && part_->layout ? std::optional(part_->sample) : std::nullopt};
}

PartReader::Match PartReader::resume(const PartPosition& position, const ReadBytes& read_bytes) {
  constexpr std::uint64_t kPieceBytes = 1 << 20;
  std::string sample;
  for (std::string piece; text_.bytes() < position.bytes;) {
    const ReadResult result = text_.read(piece, 0, std::min(kPieceBytes, position.bytes - text_.bytes()), read_bytes);
    if (result.kind != ReadResult::Kind::bytes) break;
    sample.append(piece, 0, std::min<std::size_t>(result.count, position.sample_bytes - sample.size()));
  }
  const bool is_shorter = text_.bytes() < position.bytes;
  if (!is_shorter && position.bytes > 0 && text_.hash() != position.hash) return Match::different;
  old_mac_line_ends_ = position.old_mac_line_ends;
  if (old_mac_line_ends_) std::ranges::replace(sample, '\r', '\n');
  has_inherited_sample_ = position.inherited_sample.has_value();
  if (std::string_view text = has_inherited_sample_ ? *position.inherited_sample : sample;
      (has_inherited_sample_ || position.sample_bytes > 0) && !skip_header(text, false))
    skip_header(text, true);
  // What has been read so far may include a line from another file, as follow_on() allows.
  has_inherited_sample_ = has_inherited_sample_ || (!part_->layout && !position.carried.empty());
  line_ = position.line;
  carried_ = position.carried;
  carried_newlines_ = count_newlines(carried_);
  return is_shorter ? Match::shorter : Match::same;
}

void PartReader::check_record_size(std::size_t bytes) const {
  if (bytes > rules_.options.max_record_bytes + 1) rules_.throw_record_too_large(*part_, line_);  // 1 for a CR.
}

}  // namespace millrace::detail
