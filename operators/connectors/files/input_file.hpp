#pragma once

#include <millrace/operators/connectors/bytes.hpp>
#include <millrace/operators/connectors/compression.hpp>
#include <millrace/operators/connectors/descriptor.hpp>
#include <millrace/operators/connectors/files/file_stamp.hpp>

namespace millrace::detail {

/// One file that is being read, and unpacked if its first bytes or its extension say so. `-` is stdin. An archive, or a
/// file that is packed in another way, is refused.
class InputFile {
 public:
  /// The last bytes that were read from the disk, and where they end.
  struct Tail {
    std::uint64_t end = 0;
    std::string bytes{};
  };

  explicit InputFile(const std::string& path);

  /// Nothing if there is no longer a file at that path.
  static std::unique_ptr<InputFile> open_if_there(const std::string& path);

  const std::string& name() const { return name_; }
  const Descriptor& descriptor() const { return file_; }
  FileStamp stamp() const { return FileStamp::of(file_.number()); }
  bool is_packed() const { return codec_ != nullptr; }
  bool is_plain() const { return file_.is_regular() && !codec_ && name_ != "stdin"; }

  /// Counts bytes as they are on the disk, before any unpacking.
  std::uint64_t bytes_read() const { return tail_.end; }

  /// Returns 0 at the end, or when the job stops. A regular file needs no context.
  std::size_t read(std::span<char> buffer, RuntimeContext* context = nullptr);

  /// See ByteInput::pass_over(). Nothing unless the file is plain, and surely has that many more bytes.
  std::optional<FileRange> pass_over(std::size_t size);

  /// Before read(): passes over the zeros that are left at the start of a log which was emptied while its writer kept
  /// its place. Returns the first few kilobytes that read() will give.
  std::string_view skip_hole();

  /// Whether read() has given all that a plain file holds for now.
  bool is_at_end() const { return !codec_ && ahead_.empty() && bytes_read() >= stamp().size; }

  /// Reads from the disk, without unpacking and without moving the position of read().
  std::string bytes_at(std::uint64_t offset, std::size_t most) const;

  const Tail& tail() const { return tail_; }

  /// Whether the file has those bytes in that place. Its size would not show that it has been emptied and filled again.
  bool has(const Tail& tail) const;

  /// The tail that reading all of it would leave.
  Tail tail_at_end() const;

 private:
  bool recognise_stream(RuntimeContext* context);
  void recognise(std::string_view start);
  std::size_t read_more(std::span<char> buffer, RuntimeContext* context);
  std::size_t read_raw(std::span<char> buffer, RuntimeContext* context);

  std::string name_;
  Descriptor file_;
  std::uint64_t first_size_;
  Tail tail_;
  bool is_recognised_ = false;
  bool has_unpacked_ = false;
  std::unique_ptr<Codec> codec_;
  std::string packed_;
  std::string_view unread_;  // Of packed_.
  std::string ahead_;        // Bytes that were read ahead, which read() gives next.
};

}  // namespace millrace::detail
