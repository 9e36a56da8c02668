#pragma once

#include <millrace/engine/base/record.hpp>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace millrace::detail {

using FileTime = std::chrono::sys_time<std::chrono::nanoseconds>;

/// Tells a file from any other, whatever its name, and one version of it from the next.
struct FileStamp {
  /// Nothing unless there is a regular file at that path.
  static std::optional<FileStamp> of(const std::string& path);
  static FileStamp of(int descriptor);

  /// An inode's number is soon used again, so its birth counts too, where that is known.
  bool is_same_file(const FileStamp& other) const {
    return inode == other.inode && (born == other.born || born == FileTime() || other.born == FileTime());
  }

  bool is_same_version(const FileStamp& other) const {
    return is_same_file(other) && size == other.size && modified == other.modified;
  }

  std::uint64_t inode = 0;
  FileTime born{};
  std::uint64_t size = 0;
  FileTime modified{};

  MILLRACE_SAVED_FIELDS(FileStamp, inode, born, size, modified)
};

}  // namespace millrace::detail
