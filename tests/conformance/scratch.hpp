#pragma once

#include <millrace/engine/io/file_system.hpp>

#include <filesystem>

namespace conformance {

/// A new, empty folder, which goes when this does.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// The local file system, but it never waits for the disk.
std::shared_ptr<millrace::FileSystem> unsynced_files();

}  // namespace conformance
