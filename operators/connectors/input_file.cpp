#include <millrace/operators/connectors/input_file.hpp>

#include <millrace/engine/core/error.hpp>

#include <fcntl.h>
#include <unistd.h>

namespace millrace::detail {

InputFile::InputFile(const std::string& path)
    : name_(path == "-" ? "stdin" : path),
      // Without O_NONBLOCK, opening a named pipe would wait for its writer.
      file_(path == "-" ? Descriptor::duplicate(STDIN_FILENO, name_)
                        : Descriptor::open(path, O_RDONLY | O_NONBLOCK, path)),
      first_size_(static_cast<std::uint64_t>(file_.status().st_size)),
      codec_(Codec::for_file(path, Codec::Direction::unpack)),
      packed_(codec_ ? 64 << 10 : 0, '\0') {}

std::size_t InputFile::read(std::span<char> buffer, RuntimeContext& context) {
  if (!codec_) return read_raw(buffer, context);
  while (true) {
    if (const std::size_t count = codec_->step(unread_, buffer, false); count > 0) return count;
    if (!unread_.empty()) continue;
    unread_ = {packed_.data(), read_raw(packed_, context)};
    if (!unread_.empty()) continue;
    if (codec_->at_boundary() || bytes_read_ == 0 || (!file_.is_regular() && context.stop_token().stop_requested()))
      return 0;
    throw Error("{} is cut off in the middle of its compressed data. Fetch it again.", name_);
  }
}

std::optional<FileRange> InputFile::pass_over(std::size_t size) {
  // A file in /sys gives the size of a page, whatever it holds.
  static const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  if (!is_plain() || first_size_ <= page || bytes_read_ + size > first_size_) return std::nullopt;
  if (lseek(file_.number(), static_cast<off_t>(size), SEEK_CUR) < 0) throw_io_error("read", name_);
  return FileRange{file_.number(), std::exchange(bytes_read_, bytes_read_ + size), size};
}

std::size_t InputFile::read_raw(std::span<char> buffer, RuntimeContext& context) {
  const std::size_t count = file_.read(buffer, context);
  bytes_read_ += count;
  return count;
}

}  // namespace millrace::detail
