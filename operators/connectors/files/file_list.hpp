#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace millrace::detail {

/// The files that a path stands for, in name order: itself, those below a folder, or those that a pattern matches.
/// In a folder, names that start with `.` or `_` are passed over, as unfinished files and markers have them. Links
/// are followed, unless what they lead to is listed anyway.
std::vector<std::string> list_files(const std::string& path);

/// Whether list_files() of any of `paths` would include a file at the absolute path `file`.
bool would_list(const std::vector<std::string>& paths, const std::string& file);

bool is_pattern(const std::string& path);

/// In name order. A folder that has vanished has none.
std::vector<std::filesystem::directory_entry> entries_of(const std::string& folder);

}  // namespace millrace::detail
