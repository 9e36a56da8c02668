#pragma once

#include <millrace/operators/connectors/compression.hpp>
#include <millrace/operators/connectors/descriptor.hpp>

#include <filesystem>

namespace millrace::detail {

/// A file in the making. It has a hidden name beside its destination until publish(), and is removed if that never
/// comes.
class PendingFile {
 public:
  enum class Existing : std::uint8_t { replace, refuse };

  /// The file is packed if its extension asks for it.
  explicit PendingFile(const std::filesystem::path& destination);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  void write(std::string_view bytes, RuntimeContext& context);

  /// Completes the file, and waits until it is on the disk.
  void finish(RuntimeContext& context);

  /// Gives the file its name, in one step. Call finish() first.
  void publish(Existing existing);

 private:
  void pack(std::string_view bytes, bool last, RuntimeContext& context);
  void write_raw(std::string_view bytes, RuntimeContext& context);

  std::filesystem::path destination_;
  std::filesystem::path temporary_;
  Descriptor file_;
  std::unique_ptr<Codec> codec_;
  std::string packed_;
  std::size_t unflushed_ = 0;
};

}  // namespace millrace::detail
