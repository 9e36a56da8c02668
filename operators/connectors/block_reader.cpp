#include <millrace/operators/connectors/block_reader.hpp>

#include <millrace/engine/core/error.hpp>
#include <millrace/engine/core/text.hpp>

#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace millrace::detail {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// A block is then short enough to be a PaddedText.
constexpr std::size_t kLargestRecordLimit = std::size_t{2} << 30;

void read_range(FileRange range, char* out, const std::string& name) {
  for (std::size_t done = 0; done < range.size;) {
    const ssize_t count =
        pread(range.descriptor, out + done, range.size - done, static_cast<off_t>(range.offset + done));
    if (count < 0 && errno != EINTR) throw_io_error("read", name);
    if (count == 0)
      throw Error("{} has become shorter while it was read. For a file that changes, use follow().", name);
    if (count > 0) done += static_cast<std::size_t>(count);
  }
}

}  // namespace

void throw_record_too_large(const std::string& part, std::uint64_t line, std::size_t limit) {
  throw Error(
      "{} line {} starts a record of over {} bytes. Look for a missing newline or quote, or raise max_record_bytes.",
      part, line, limit);
}

BlockReader::BlockReader(std::unique_ptr<ByteInput> input, HeaderReader read_header, std::size_t max_record_bytes)
    : input_(std::move(input)),
      read_header_(std::move(read_header)),
      max_record_bytes_(std::min(max_record_bytes, kLargestRecordLimit)) {}

bool BlockReader::next(TextBlock& block, std::size_t bytes, RuntimeContext& context) {
  if (claim(block, bytes)) return true;
  sequencer_.wait_for_all(context);
  do {
    if (!part_ && !begin_part(context)) return false;
    if (!fill(block, bytes, context)) return false;
  } while (block.text.empty());
  line_ += count_newlines(block.text);
  return true;
}

/// A record that is longer than a block is left to fill(), which reads it in growing steps.
bool BlockReader::claim(TextBlock& block, std::size_t bytes) {
  constexpr std::size_t kLeastClaim = 1 << 10;
  const bool is_worth_it = bytes >= std::max(kLeastClaim, carried_bytes_.load(std::memory_order_relaxed));
  block.claim.reset();
  if (!is_worth_it || !part_ || !part_->layout || !part_->is_plain_file) return false;
  const std::optional<FileRange> range = input_->pass_over(bytes);
  if (!range) return false;
  block.claim = {*range, sequencer_.add_step()};
  block.part = part_;
  return true;
}

void BlockReader::load(TextBlock& block, RuntimeContext& context) {
  if (!block.claim) return;
  const auto [range, step] = *std::exchange(block.claim, std::nullopt);
  std::string& buffer = block.buffer;
  std::size_t begin = 4 << 10;  // Room for what is carried over.
  if (buffer.size() < begin + range.size) buffer.resize(begin + range.size);
  read_range(range, &buffer[begin], block.part->name);
  const std::uint64_t newlines = count_newlines({&buffer[begin], range.size});

  sequencer_.wait_for(step, context);
  bytes_ += range.size;
  if (hash_) hash_->add({&buffer[begin], range.size});
  if (carried_.size() > begin) {
    if (buffer.size() < carried_.size() + range.size) buffer.resize(carried_.size() + range.size);
    std::memmove(&buffer[carried_.size()], &buffer[begin], range.size);
    begin = carried_.size();
  }
  begin -= carried_.size();
  carried_.copy(&buffer[begin], carried_.size());
  const std::uint64_t all_newlines = count_newlines(carried_) + newlines;
  const std::string_view text(&buffer[begin], carried_.size() + range.size);
  give(block, text, block.part->layout->end_of_last(text) + 1);
  line_ += all_newlines - count_newlines(carried_);
  if (block.text.empty()) check_record_size(carried_.size());
  sequencer_.finish_step();
}

/// `text` is in the block's buffer, and ends with the last byte read. The block gets the first `length` bytes, and the
/// rest is carried over.
void BlockReader::give(TextBlock& block, std::string_view text, std::size_t length) {
  carried_ = text.substr(length);
  carried_bytes_.store(carried_.size(), std::memory_order_relaxed);
  block.first_line = line_;
  block.offset = bytes_ - text.size();
  block.text = PaddedText(block.buffer, static_cast<std::size_t>(text.data() - block.buffer.data()), length);
}

bool BlockReader::begin_part(RuntimeContext& context) {
  std::optional<std::string> name = ended_ ? std::nullopt : input_->next_part(context);
  ended_ = ended_ || (!name && !(input_->endless() && context.stop_token().stop_requested()));
  if (!name) return false;
  part_ = std::make_shared<Part>(Part{std::move(*name), nullptr, parts_++, input_->at_last_part()});
  part_->is_plain_file = input_->is_plain_file();
  line_ = 1;
  bytes_ = 0;
  if (keeps_position_) hash_.emplace();
  return true;
}

std::size_t BlockReader::read(std::span<char> buffer, RuntimeContext& context) {
  const std::size_t count = input_->read(buffer, context);
  bytes_ += count;
  if (hash_) hash_->add({buffer.data(), count});
  return count;
}

void BlockReader::prepare() {
  part_.reset();
  carried_.clear();
  sequencer_.reset();
  parts_ = 0;
  ended_ = false;
  input_->prepare();
}

ReadPosition BlockReader::position(RuntimeContext& context) {
  sequencer_.wait_for_all(context);
  std::string input = input_->position().value_or("");
  if (!part_) return {.parts = parts_, .input = std::move(input)};
  return {part_->name, line_,    bytes_,          hash_->value(), part_->sample_bytes, part_->old_mac_line_ends,
          parts_,      carried_, std::move(input)};
}

void BlockReader::resume(const ReadPosition& position, RuntimeContext& context) {
  input_->resume(position.input);
  parts_ = position.parts;
  if (position.file.empty()) return;
  --parts_;
  if (!begin_part(context)) throw Error("{} has gone", position.file);
  std::string sample;
  for (std::string piece(1 << 20, '\0'); bytes_ < position.bytes;) {
    const std::size_t count =
        read({piece.data(), std::min<std::size_t>(piece.size(), position.bytes - bytes_)}, context);
    if (count == 0) break;
    sample.append(piece, 0, std::min<std::size_t>(count, position.sample_bytes - sample.size()));
  }
  if (bytes_ < position.bytes || hash_->value() != position.hash)
    throw Error("{} has been replaced, or changed within the {} bytes that had been read", position.file,
                position.bytes);
  part_->old_mac_line_ends = position.old_mac_line_ends;
  if (position.old_mac_line_ends) std::ranges::replace(sample, '\r', '\n');
  if (std::string_view text = sample; !text.empty()) skip_header(text, false);
  line_ = position.line;
  carried_ = position.carried;
}

bool BlockReader::fill(TextBlock& block, std::size_t bytes, RuntimeContext& context) {
  std::string& buffer = block.buffer;
  std::size_t begin = 0;
  std::size_t end = carried_.size();
  if (buffer.size() < end) buffer.resize(end);
  carried_.copy(buffer.data(), end);
  block.part = part_;
  while (true) {
    const bool wants_sample = !part_->layout && read_header_;
    // Reading as much again as is in hand keeps the work on a long record linear.
    const std::size_t wanted = std::max({bytes, std::min(end, max_record_bytes_ / 8), wants_sample ? kSampleBytes : 0});
    if (buffer.size() < end + wanted) buffer.resize(end + wanted);
    const std::size_t count = read({&buffer[end], wanted}, context);
    const bool part_ended = count == 0;
    if (part_ended && input_->endless() && context.stop_token().stop_requested()) {
      carried_.assign(buffer, begin, end - begin);
      return false;
    }
    end += count;
    if (wants_sample && !input_->endless() && !part_ended && end < kSampleBytes) continue;
    const bool has_newline = may_have_whole_line({buffer.data(), end}, wants_sample ? end : count, part_ended);

    std::string_view text(&buffer[begin], end - begin);
    if ((has_newline || part_ended) && (part_->layout || skip_header(text, part_ended))) {
      begin = end - text.size();
      if (cut(block, text, part_ended, context)) return true;
    }
    if (part_->layout || text.size() > 2 * kSampleBytes) check_record_size(text.size());
  }
}

/// Gives `block` the whole records of `text`, and carries the rest over. Returns false if there is nothing to give yet.
bool BlockReader::cut(TextBlock& block, std::string_view text, bool part_ended, RuntimeContext& context) {
  const std::size_t length = part_ended && !input_->broke_off() ? text.size() : part_->layout->end_of_last(text) + 1;
  if (length == 0 && !part_ended) return false;
  give(block, text, length);
  if (!part_ended) return true;
  if (!carried_.empty())
    context.logger().warning("{} broke off in the middle of a record, which starts {}", part_->name, excerpt(carried_));
  carried_.clear();
  part_.reset();
  input_->end_part();
  return true;
}

/// A part whose lines end in a bare CR has those turned into newlines.
bool BlockReader::may_have_whole_line(std::span<char> all, std::size_t fresh, bool part_ended) {
  const auto has = [](std::span<char> bytes, char wanted) {
    return std::string_view(bytes.data(), bytes.size()).find(wanted) != std::string_view::npos;
  };
  if (!part_->layout && !part_->old_mac_line_ends && (part_ended || all.size() >= kSampleBytes) && !has(all, '\n') &&
      has(all, '\r')) {
    part_->old_mac_line_ends = part_ended || has(all.first(all.size() - 1), '\r');
    fresh = all.size();
  }
  if (part_->old_mac_line_ends) std::ranges::replace(all.last(fresh), '\r', '\n');
  return has(all.last(fresh), '\n');
}

std::optional<std::size_t> BlockReader::read_header(Part& part, std::string_view text, bool complete) const {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw Error("{} is in UTF-16. Save it as UTF-8.", part.name);
  const std::size_t mark = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  std::optional<Header> header;
  try {
    header = read_header_ ? read_header_(text.substr(mark), complete) : Header{std::make_shared<Layout>()};
  } catch (const Error& error) {
    throw Error("{}: {}", part.name, error.what());
  }
  if (!header) return std::nullopt;
  part.layout = std::move(header->layout);
  return mark + header->length;
}

bool BlockReader::skip_header(std::string_view& text, bool complete) {
  const std::optional<std::size_t> length = read_header(*part_, text, complete);
  if (!length) return false;
  part_->sample_bytes = text.size();
  part_->sample = read_header_ ? text : "";
  part_->sample_is_whole = complete;
  part_->is_plain_file = part_->is_plain_file && !part_->old_mac_line_ends;
  line_ += count_newlines(text.substr(0, *length));
  text.remove_prefix(*length);
  return true;
}

void BlockReader::check_record_size(std::size_t bytes) const {
  if (bytes > max_record_bytes_ + 1) throw_record_too_large(part_->name, line_, max_record_bytes_);  // 1 for a CR.
}

}  // namespace millrace::detail
