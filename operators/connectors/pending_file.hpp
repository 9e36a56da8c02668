#pragma once

#include <millrace/operators/connectors/descriptor.hpp>

#include <filesystem>

namespace millrace::detail {

/// A file in the making. It has a hidden name beside its destination until publish(), and is removed if that never
/// comes.
class PendingFile {
 public:
  explicit PendingFile(const std::filesystem::path& destination);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  void write(std::string_view bytes, RuntimeContext& context);
  void sync() { file_.sync(); }

  /// Replaces the destination in one step. Call sync() first.
  void publish();

 private:
  std::filesystem::path destination_;
  std::filesystem::path temporary_;
  Descriptor file_;
  std::size_t unflushed_ = 0;
};

}  // namespace millrace::detail
