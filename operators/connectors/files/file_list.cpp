#include <millrace/operators/connectors/files/file_list.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/scope_exit.hpp>
#include <millrace/engine/io/file_system.hpp>

#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <deque>
#include <set>

namespace millrace::detail {
namespace {

namespace fs = std::filesystem;

bool is_hidden(const fs::path& name) { return name.native().starts_with('.') || name.native().starts_with('_'); }

bool has_vanished(int error) { return error == ENOENT || error == ENOTDIR; }

std::vector<std::string> matches_of(const std::string& pattern) {
  static thread_local std::pair<std::string, int> failure;  // glob() passes its callback nothing of ours.
  const auto is_fatal = [](const char* folder, int error) {
    failure = {folder, error};
    return has_vanished(error) ? 0 : 1;
  };
  glob_t matches{};
  const ScopeExit finally([&] { globfree(&matches); });
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only with GLOB_TILDE
  const int outcome = glob(pattern.c_str(), GLOB_NOSORT, is_fatal, &matches);
  if (outcome == GLOB_NOSPACE) throw std::bad_alloc();
  errno = failure.second;
  if (outcome == GLOB_ABORTED) throw_io_error("list", failure.first);
  std::vector<std::string> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  std::ranges::sort(paths);
  return paths;
}

/// Finds each file once. Links are followed last, and only to what has not been found by then.
class Walk {
 public:
  explicit Walk(const std::string& path) {
    std::error_code ignored;
    if (!is_pattern(path) && !fs::is_directory(path, ignored)) {
      files.push_back(path);
      return;
    }
    for (const std::string& root : is_pattern(path) ? matches_of(path) : std::vector{path})
      visit(fs::directory_entry(root, ignored), true);
    for (; !links_.empty(); links_.pop_front()) follow(links_.front());
    std::ranges::sort(files);
  }

  std::vector<std::string> files;
  std::set<std::string> folders;  ///< Resolved.

 private:
  void visit(const fs::directory_entry& entry, bool is_match) {
    std::error_code gone;
    if (entry.is_symlink(gone)) {
      links_.push_back(entry.path());
    } else if (entry.is_directory(gone)) {
      enter(entry.path());
    } else if (!gone && (is_match || entry.is_regular_file(gone))) {
      files.push_back(entry.path());
    }
  }

  void enter(const std::string& folder) {
    if (!folders.insert(resolved_path(folder)).second) return;
    for (const fs::directory_entry& entry : entries_of(folder)) {
      if (!is_hidden(entry.path().filename())) visit(entry, false);
    }
  }

  /// A broken link is listed, so that the attempt to open it names it.
  void follow(const std::string& link) {
    std::error_code ignored;
    const fs::file_status target = fs::status(link, ignored);
    if (is_directory(target)) return enter(link);
    if (exists(target) && !is_regular_file(target)) return;
    for (; resolved_ < files.size(); ++resolved_) targets_.insert(resolved_path(files[resolved_]));
    if (!targets_.contains(resolved_path(link))) files.push_back(link);
  }

  std::deque<std::string> links_;
  std::set<std::string> targets_;  // Of the first `resolved_` files. Most folders have no link, and need none.
  std::size_t resolved_ = 0;
};

bool lies_below(const std::string& folder, const std::string& file) {
  const fs::path below = fs::path(file).lexically_relative(folder);
  return file == folder || (!below.empty() && std::ranges::none_of(below, is_hidden));
}

}  // namespace

bool is_pattern(const std::string& path) {
  std::error_code ignored;
  return path.find_first_of("*?[") != std::string::npos && !fs::exists(path, ignored);
}

std::vector<fs::directory_entry> entries_of(const std::string& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    entries.push_back(*entry);
  errno = error.value();
  if (error && !has_vanished(error.value())) throw_io_error("list", folder);
  std::ranges::sort(entries, {}, [](const fs::directory_entry& entry) -> auto& { return entry.path().native(); });
  return entries;
}

std::vector<std::string> list_files(const std::string& path) { return Walk(path).files; }

bool would_list(const std::vector<std::string>& paths, const std::string& file) {
  const auto holds_file = [&file](const std::string& folder) { return lies_below(folder, file); };
  return std::ranges::any_of(paths, [&](const std::string& path) {
    const std::string resolved = resolved_path(path == "-" ? "/dev/stdin" : path);
    const bool names_file =
        is_pattern(path) ? fnmatch(resolved.c_str(), file.c_str(), FNM_PATHNAME | FNM_PERIOD | FNM_LEADING_DIR) == 0
                         : holds_file(resolved);
    return names_file || std::ranges::any_of(Walk(path).folders, holds_file);
  });
}

}  // namespace millrace::detail
