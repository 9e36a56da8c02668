#pragma once

// What the names in a folder say about its logs and their rotations.

#include <millrace/operators/connectors/files/file_stamp.hpp>

#include <set>
#include <vector>

namespace millrace::detail {

/// One file of a log: `app.log` itself, or a rotation of it such as `app.log.2.gz` or `app-20240501.log`.
struct ListedFile {
  std::string path;
  std::string log;                   ///< The path without any number, date or packing.
  std::string root{};                ///< The path that the user asked for, which is this one or is rotated to it.
  std::vector<std::int64_t> rank{};  ///< Orders a log's files, the oldest first.
  std::int64_t number = 0;           ///< As in `app.log.2`, or else 0.
  bool is_wanted = false;            ///< The user's path or pattern names it.
  bool is_rotated = false;
  bool is_packed = false;
  bool is_opaque = false;  ///< Packed in a way that cannot be read.
  FileStamp stamp{};
};

/// The files that `paths` name and the rotations of those and of `roots`, by log and then by rank.
std::vector<ListedFile> list_logs(const std::vector<std::string>& paths, std::set<std::string> roots);

/// Up to and with the last slash, so that a name can be appended.
std::string folder_prefix(const std::string& path);

}  // namespace millrace::detail
