#pragma once

#include <millrace/engine/checkpoint/checkpoint_file.hpp>

namespace millrace::detail {

/// The folder of one job's checkpoints, which it holds against other jobs and processes.
class CheckpointFolder {
 public:
  /// Creates the folder if need be. Throws Error if it is in use.
  CheckpointFolder(FileSystem& files, std::string path);

  /// The newest checkpoint that is whole, or null if there is none at all. Throws DamagedCheckpoint if every one is.
  std::unique_ptr<CheckpointFile> open_newest();

  /// What was wrong with the checkpoints that open_newest() had to pass over, if any.
  const std::string& damage() const { return damage_; }

  std::unique_ptr<CheckpointFile> begin(std::uint64_t number);
  std::uint64_t last_number() const { return last_number_; }

  /// Once the last one is complete: removes all but that and the one before, to fall back on.
  void prune();

  /// Says that the newest checkpoint's output has been published, so that nothing is left to do.
  void mark_published();
  bool is_published() const;

 private:
  std::vector<std::uint64_t> numbers() const;
  std::string path_of(std::uint64_t number) const;

  FileSystem& files_;
  std::string path_;
  std::unique_ptr<File> lock_;
  std::uint64_t last_number_ = 0;
  std::uint64_t newest_whole_ = 0;
  std::string damage_;
};

/// `path` if it is a checkpoint, and if it is a folder of them, the newest.
std::string checkpoint_at(FileSystem& files, const std::string& path);

}  // namespace millrace::detail
