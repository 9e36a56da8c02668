#include <millrace/operators/connectors/remote_blocks.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/serialization/codec.hpp>

namespace millrace::detail {
namespace {

/// A hash of a block's last bytes: a cheap check that another rank's file of the same name is the same file.
std::uint64_t check_of(std::string_view text) {
  constexpr std::size_t kCheckedBytes = 256;
  return hash_bytes(text.substr(text.size() - std::min(text.size(), kCheckedBytes)));
}

}  // namespace

void BlockLender::lend(const TextBlock& block, std::size_t borrower, Encoder& out) {
  const bool is_new_part = std::exchange(told_[borrower], block.part) != block.part;
  encode(out, is_new_part);
  if (is_new_part) encode(out, *block.part);
  encode(out, std::tuple(block.first_line, block.offset, std::uint64_t{block.text.size()}));
  if (block.part->is_plain_file) {
    encode(out, check_of(block.text));
  } else {
    out.write(block.text);
  }
}

void BlockBorrower::borrow(Decoder& in, const TextRules& rules, TextBlock& block) {
  if (decode<bool>(in)) {
    const auto part = std::make_shared<Part>(decode<Part>(in));
    rules.settle_layout(*part, part->sample, part->sample_is_whole);
    block.part = part;
    file_.reset();
  }
  std::uint64_t size = 0;
  std::tie(block.first_line, block.offset, size) = decode<std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>>(in);
  if (block.part->is_plain_file) return read_in_place(size, decode<std::uint64_t>(in), block);
  block.text = PaddedText::copy_of(in.read(size), block.buffer);
}

void BlockBorrower::read_in_place(std::uint64_t size, std::uint64_t check, TextBlock& block) {
  const std::string& path = block.part->name;
  const std::shared_ptr<FileSystem> files = FileSystem::local();
  if (!file_ && files->exists(path)) file_ = files->open(path, FileSystem::Mode::read, path);
  block.text = PaddedText(block.buffer, 0, size);
  const bool is_long_enough = file_ && block.offset + size <= file_->size();
  if (is_long_enough) file_->read(block.offset, {block.buffer.data(), size});
  if (is_long_enough && check_of(block.text) == check) return;
  throw Error(
      "{} is missing here, or is not the file that rank 0 has. Put it on a file system that every rank shares, or pipe "
      "it to stdin.",
      path);
}

}  // namespace millrace::detail
