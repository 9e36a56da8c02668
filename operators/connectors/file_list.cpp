#include <millrace/operators/connectors/file_list.hpp>

#include <millrace/engine/core/scope_exit.hpp>
#include <millrace/operators/connectors/descriptor.hpp>

#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>

namespace millrace::detail {
namespace {

namespace fs = std::filesystem;

bool is_hidden(const fs::path& name) { return name.native().starts_with('.') || name.native().starts_with('_'); }

void add_files(const fs::path& path, std::vector<std::string>& files) {
  std::error_code error;
  if (!is_directory(path, error)) return files.push_back(path);
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    if (is_hidden(entry->path().filename())) {
      entry.disable_recursion_pending();
    } else if (std::error_code gone; entry->is_regular_file(gone)) {
      files.push_back(entry->path());
    }
  }
  errno = error.value();
  if (error) throw_io_error("list", path.native());
}

}  // namespace

bool is_pattern(const std::string& path) {
  std::error_code ignored;
  return path.find_first_of("*?[") != std::string::npos && !fs::exists(path, ignored);
}

std::vector<std::string> list_files(const std::string& path) {
  std::vector<std::string> files;
  if (is_pattern(path)) {
    glob_t matches{};
    const ScopeExit finally([&] { globfree(&matches); });
    const auto is_fatal = [](const char* /*folder*/, int error) { return error == ENOENT || error == ENOTDIR ? 0 : 1; };
    const int outcome =
        glob(path.c_str(), GLOB_NOSORT, is_fatal, &matches);  // NOLINT(concurrency-mt-unsafe): only with GLOB_TILDE
    if (outcome != 0 && outcome != GLOB_NOMATCH) throw_io_error("list", path);
    for (const char* match : std::span(matches.gl_pathv, matches.gl_pathc)) add_files(match, files);
  } else {
    add_files(path, files);
  }
  std::ranges::sort(files);
  return files;
}

bool would_list(const std::string& path, const std::string& file) {
  const std::string resolved = resolved_path(path == "-" ? "/dev/stdin" : path);
  if (is_pattern(path))
    return fnmatch(resolved.c_str(), file.c_str(), FNM_PATHNAME | FNM_PERIOD | FNM_LEADING_DIR) == 0;
  const fs::path below = fs::path(file).lexically_relative(resolved);
  return file == resolved || (!below.empty() && std::ranges::none_of(below, is_hidden));
}

std::string resolved_path(const std::string& path) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : target.native();
}

}  // namespace millrace::detail
