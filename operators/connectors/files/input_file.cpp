#include <millrace/operators/connectors/files/input_file.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/io/file_system.hpp>

#include <fcntl.h>
#include <unistd.h>

namespace millrace::detail {
namespace {

constexpr std::size_t kTailBytes = 256;
constexpr std::size_t kLookAheadBytes = 4 << 10;

}  // namespace

InputFile::InputFile(const std::string& path)
    : name_(path == "-" ? "stdin" : path),
      // Without O_NONBLOCK, opening a named pipe would wait for its writer.
      file_(path == "-" ? Descriptor::duplicate(STDIN_FILENO, name_)
                        : Descriptor::open(path, O_RDONLY | O_NONBLOCK, path)),
      first_size_(static_cast<std::uint64_t>(file_.status().st_size)) {
  const off_t offset = file_.is_regular() ? lseek(file_.number(), 0, SEEK_CUR) : -1;
  if (offset >= 0) recognise(bytes_at(static_cast<std::uint64_t>(offset), kSignatureBytes));
}

std::unique_ptr<InputFile> InputFile::open_if_there(const std::string& path) try {
  return std::make_unique<InputFile>(path);
} catch (const Error&) {
  if (FileStamp::of(path)) return std::make_unique<InputFile>(path);  // It may have been away for just that moment.
  return nullptr;
}

void InputFile::recognise(std::string_view start) {
  is_recognised_ = true;
  codec_ = Codec::for_content(name_, start);
  if (codec_) packed_.resize(std::max<std::size_t>(packed_.size(), 64 << 10));
}

/// Reads enough of a pipe to tell whether it is compressed, but never waits beyond one line, since that would delay a
/// record. Returns false if the job stops first.
bool InputFile::recognise_stream(RuntimeContext* context) {
  constexpr std::size_t kEnoughBytes = 16;
  for (std::string piece(kLookAheadBytes, '\0'); ahead_.size() < kEnoughBytes && !ahead_.contains('\n');) {
    const std::size_t count = read_raw(piece, context);
    if (count == 0 && context->stop_token().stop_requested()) return false;
    if (count == 0) break;
    ahead_.append(piece, 0, count);
  }
  recognise(ahead_);
  if (codec_) unread_ = {packed_.data(), std::exchange(ahead_, {}).copy(packed_.data(), packed_.size())};
  return true;
}

std::size_t InputFile::read(std::span<char> buffer, RuntimeContext* context) {
  if (!is_recognised_) {
    if (!recognise_stream(context)) return 0;
    if (bytes_read() == 0 && !codec_) return 0;  // A terminal tells of its end only once.
  }
  if (codec_ && !has_unpacked_) {
    ahead_.resize(kSignatureBytes);
    ahead_.resize(read_more(ahead_, context));
    refuse_other_formats(name_, ahead_);
    has_unpacked_ = !ahead_.empty();
    if (!has_unpacked_) return 0;
  }
  if (ahead_.empty()) return read_more(buffer, context);
  const std::size_t count = ahead_.copy(buffer.data(), buffer.size());
  ahead_.erase(0, count);
  return count;
}

std::size_t InputFile::read_more(std::span<char> buffer, RuntimeContext* context) {
  if (!codec_) return read_raw(buffer, context);
  while (true) {
    if (const std::size_t count = codec_->step(unread_, buffer, false); count > 0) return count;
    if (!unread_.empty()) continue;
    unread_ = {packed_.data(), read_raw(packed_, context)};
    if (!unread_.empty()) continue;
    if (codec_->at_boundary() || (!file_.is_regular() && context->stop_token().stop_requested())) return 0;
    throw Error(
        "{} is {}. Fetch it again.", name_,
        bytes_read() == 0 ? "empty, which no compressed file is" : "cut off in the middle of its compressed data");
  }
}

std::size_t InputFile::read_raw(std::span<char> buffer, RuntimeContext* context) {
  const std::size_t count = file_.read(buffer, context);
  std::string& last = tail_.bytes;
  last.append(buffer.data() + count - std::min(count, kTailBytes), buffer.data() + count);
  last.erase(0, last.size() - std::min(last.size(), kTailBytes));
  tail_.end += count;
  return count;
}

std::optional<FileRange> InputFile::pass_over(std::size_t size) {
  // A file in /sys gives the size of a page, whatever it holds.
  static const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  if (!is_plain() || first_size_ <= page || bytes_read() + size > first_size_) return std::nullopt;
  if (lseek(file_.number(), static_cast<off_t>(size), SEEK_CUR) < 0) throw_io_error("read", name_);
  return FileRange{file_.number(), std::exchange(tail_, {bytes_read() + size}).end, size};
}

std::string_view InputFile::skip_hole() {
  if (const off_t data = codec_ ? 0 : lseek(file_.number(), 0, SEEK_DATA); data > 0)
    tail_.end = static_cast<std::uint64_t>(data);
  bool is_in_hole = bytes_read() > 0;
  std::string start;
  // One read of a plain file gives all that there is. A second might come after the file has been emptied.
  for (std::string piece(kLookAheadBytes, '\0'); start.size() < (codec_ ? kLookAheadBytes : 1);) {
    const std::size_t count = read(piece);
    if (count == 0) break;
    start.append(piece, 0, count);
    // One zero may be half of a character in UTF-16.
    is_in_hole = is_in_hole || start.starts_with(std::string(2, '\0'));
    if (is_in_hole) start.erase(0, start.find_first_not_of('\0'));
  }
  return ahead_ = std::move(start);
}

std::string InputFile::bytes_at(std::uint64_t offset, std::size_t most) const {
  std::string bytes(most, '\0');
  bytes.resize(read_at(file_.number(), offset, bytes, name_));
  return bytes;
}

bool InputFile::has(const Tail& tail) const {
  return bytes_at(tail.end - tail.bytes.size(), tail.bytes.size()) == tail.bytes;
}

InputFile::Tail InputFile::tail_at_end() const {
  const std::uint64_t offset = first_size_ - std::min<std::uint64_t>(first_size_, kTailBytes);
  std::string bytes = bytes_at(offset, kTailBytes);
  return {offset + bytes.size(), std::move(bytes)};
}

}  // namespace millrace::detail
