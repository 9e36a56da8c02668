#pragma once

#include <millrace/operators/connectors/bytes.hpp>
#include <millrace/operators/connectors/compression.hpp>
#include <millrace/operators/connectors/descriptor.hpp>

namespace millrace::detail {

/// One file that is being read, and unpacked if its extension says so. `-` is stdin.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  const std::string& name() const { return name_; }
  const Descriptor& descriptor() const { return file_; }
  bool is_plain() const { return file_.is_regular() && !codec_ && name_ != "stdin"; }

  /// As they are on the disk.
  std::uint64_t bytes_read() const { return bytes_read_; }

  /// Returns 0 at the end, or when the job stops.
  std::size_t read(std::span<char> buffer, RuntimeContext& context);

  /// See ByteInput::pass_over(). Nothing unless the file is plain, and surely has that many more bytes.
  std::optional<FileRange> pass_over(std::size_t size);

 private:
  std::size_t read_raw(std::span<char> buffer, RuntimeContext& context);

  std::string name_;
  Descriptor file_;
  std::uint64_t first_size_;
  std::uint64_t bytes_read_ = 0;
  std::unique_ptr<Codec> codec_;
  std::string packed_;
  std::string_view unread_;
};

}  // namespace millrace::detail
