#pragma once

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/checkpoint/block_store.hpp>
#include <millrace/engine/io/file_system.hpp>

namespace millrace::detail {

class DamagedCheckpoint : public Error {
 public:
  using Error::Error;
};

/// One checkpoint, as one file: its blocks, its manifest, and a footer. A checksum covers every byte.
class CheckpointFile final : public BlockStore {
 public:
  static constexpr std::uint32_t kVersion = 1;

  /// Starts a file under a temporary name, which is removed unless complete() is called.
  static std::unique_ptr<CheckpointFile> create(FileSystem& files, const std::string& path);

  /// Checks all of the file, on every core. Throws DamagedCheckpoint, or Error if a later release wrote it.
  static std::unique_ptr<CheckpointFile> open(FileSystem& files, const std::string& path);

  /// Opens the file and checks its manifest. Each block is checked only when it is read.
  static std::unique_ptr<CheckpointFile> open_lazily(FileSystem& files, const std::string& path);

  CheckpointFile(const CheckpointFile&) = delete;
  CheckpointFile& operator=(const CheckpointFile&) = delete;
  ~CheckpointFile() override;

  const std::string& path() const { return path_; }
  std::uint64_t size() const { return size_; }
  const Manifest& manifest() const { return manifest_; }

  void put(Encoder& bytes, Block& block) override;
  std::string_view get(const Block& block, std::string& buffer) const override;

  /// When it returns, the checkpoint has its name, and would outlive a loss of power.
  void complete(Manifest manifest);

  /// Copies a complete checkpoint. When it returns, the copy would outlive a loss of power.
  void copy_to(const std::string& path) const;

 private:
  CheckpointFile(FileSystem& files, std::string path) : files_(files), path_(std::move(path)) {}

  void begin();
  void publish();
  void read_manifest();
  void check_blocks() const;

  FileSystem& files_;
  std::string path_;
  std::string temporary_;
  std::unique_ptr<File> file_;
  std::mutex mutex_;
  std::uint64_t size_ = 0;
  Manifest manifest_;
};

}  // namespace millrace::detail
