#include <millrace/operators/connectors/files/follow/log_listing.hpp>

#include <millrace/engine/base/configuration.hpp>
#include <millrace/operators/connectors/files/file_list.hpp>

#include <absl/strings/str_split.h>
#include <fnmatch.h>

#include <algorithm>
#include <map>

namespace millrace::detail {
namespace {

constexpr std::string_view kSuffixDigits = "0123456789";
constexpr std::int64_t kNumbered = 0;
constexpr std::int64_t kDated = 1;
constexpr std::int64_t kOtherSuffix = 2;  // Only the time of its last change tells its age.
constexpr std::int64_t kOnlyPacked = 3;
constexpr std::int64_t kNewest = INT64_MAX;

/// What one rotation has done to a name.
struct Rotation {
  std::string before;
  std::vector<std::int64_t> rank;
};

/// A suffix is a number, of which the highest is the oldest, or a date such as `2024-05-01_10` or `1714557600`.
std::vector<std::int64_t> rank_of_suffix(char separator, std::string_view suffix) {
  const std::size_t run = std::min(suffix.find_first_not_of(kSuffixDigits), suffix.size());
  const bool is_date =
      run == 10 || (run >= 4 && suffix.size() >= 6 && (suffix.starts_with("19") || suffix.starts_with("20")));
  if (std::int64_t number = 0; !is_date && run > 0 && separator == '.' && parse_setting(suffix, number))
    return {kNumbered, -number};
  constexpr std::size_t kDayMonthYear = std::string_view("01-05-2024").size();
  if (!is_date && run == 2 && suffix.size() == kDayMonthYear && suffix.substr(6).starts_with("20"))
    return {kOtherSuffix};
  if (!is_date) return {};
  std::vector<std::int64_t> rank{kDated};
  for (const absl::string_view field : absl::StrSplit(std::string(suffix), absl::ByAnyChar("-_.:T")))
    parse_setting({field.data(), field.size()}, rank.emplace_back());
  return rank;
}

/// For a suffix at the end of `stem`, after which the name has `extension`.
std::optional<Rotation> strip_rotation_suffix(std::string_view stem, std::string_view extension) {
  for (std::size_t at = std::max<std::size_t>(stem.find_last_not_of("0123456789-_.:T") + 1, 1); at < stem.size();
       ++at) {
    if (stem[at] != '.' && stem[at] != '-' && stem[at] != '_') continue;
    std::vector<std::int64_t> rank = rank_of_suffix(stem[at], stem.substr(at + 1));
    if (!rank.empty()) return Rotation{std::string(stem.substr(0, at)).append(extension), std::move(rank)};
  }
  return std::nullopt;
}

/// Which files are asked for.
struct Scope {
  /// Whether a file of that name would be, even if it has been rotated before it was ever seen.
  bool has_root(const std::string& path) const {
    const auto matches = [&path](const std::string& pattern) {
      return fnmatch(pattern.c_str(), path.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0;
    };
    return roots.contains(path) || std::ranges::any_of(patterns, matches);
  }

  std::set<std::string> roots;     // Those that are wanted, and those that were.
  std::set<std::string> wanted{};  // Those that the paths name now.
  std::vector<std::string> patterns{};
};

/// Reads the names in one folder.
class LogFolder {
 public:
  LogFolder(std::string prefix, const Scope& scope) : prefix_(std::move(prefix)), scope_(scope) {
    for (const auto& entry : entries_of(prefix_.empty() ? "." : prefix_)) names_.insert(entry.path().filename());
  }

  /// Returns false if a file has gone since its name was read. It may then be missing under its new name too.
  bool list(std::vector<ListedFile>& files) const {
    const std::size_t earlier = files.size();
    for (const std::string& name : names_) {
      ListedFile file{
          .path = prefix_ + name, .log = {}, .rank = {kNewest}, .is_wanted = scope_.wanted.contains(prefix_ + name)};
      const std::string unpacked = strip_packing(name, file);
      if (file.is_packed && names_.contains(unpacked)) continue;  // It is still being made from that.
      if (scope_.roots.contains(file.path)) file.root = file.path;
      trace(unpacked, file);
      if (file.root.empty()) continue;
      if (const std::optional<FileStamp> stamp = FileStamp::of(file.path)) {
        file.stamp = *stamp;
        files.push_back(std::move(file));
      } else if (std::error_code error; !exists(std::filesystem::symlink_status(file.path, error))) {
        files.resize(earlier);
        return false;
      }
    }
    return true;
  }

 private:
  static std::string strip_packing(const std::string& name, ListedFile& file) {
    static const std::map<std::string, bool> is_readable{{".gz", true},   {".zst", true},  {".zstd", true},
                                                         {".xz", false},  {".bz2", false}, {".lz4", false},
                                                         {".zip", false}, {".Z", false}};
    const auto packing = is_readable.find(std::filesystem::path(name).extension());
    if (packing == is_readable.end()) return name;
    file.is_packed = file.is_rotated = true;
    file.is_opaque = !packing->second;
    file.rank = {kOnlyPacked};
    return name.substr(0, name.size() - packing->first.size());
  }

  /// Undoes one rotation after another, as from `app-20240501.log.1` to `app.log`.
  void trace(std::string name, ListedFile& file) const {
    for (bool is_first = true;; is_first = false) {
      if (file.root.empty() && scope_.has_root(prefix_ + name)) file.root = prefix_ + name;
      std::optional<Rotation> rotation = undo_rotation(name);
      if (!rotation && file.is_wanted) rotation = strip_any_suffix(name);
      if (!rotation) break;
      if (is_first && rotation->rank.front() == kNumbered) file.number = -rotation->rank.back();
      // Some programs write straight to dated files, and have no file of the plain name.
      if (is_first && names_.contains(rotation->before)) file.is_rotated = true;
      file.rank.insert(file.rank.begin(), rotation->rank.begin(), rotation->rank.end());
      name = std::move(rotation->before);
    }
    file.log = prefix_ + name;
    // logrotate's olddir, within a folder that is followed.
    const std::string outer = prefix_.empty() ? "" : folder_prefix(prefix_.substr(0, prefix_.size() - 1)) + name;
    if (file.rank.size() > 1 && !file.root.empty() && !names_.contains(name) && !scope_.roots.contains(file.log) &&
        scope_.roots.contains(outer))
      file.root = file.log = outer;
    file.is_rotated = file.is_rotated || file.root != file.path;
  }

  /// A pattern that matches `app.log.bak` beside `app.log` must not have the same lines read from both.
  std::optional<Rotation> strip_any_suffix(const std::string& name) const {
    for (std::size_t at = name.find('.', 1);
         (at = name.find_first_of(".-_~", std::min(at, name.size()) + 1)) < name.size();) {
      if (scope_.roots.contains(prefix_ + name.substr(0, at))) return Rotation{name.substr(0, at), {kOtherSuffix}};
    }
    return std::nullopt;
  }

  std::optional<Rotation> undo_rotation(std::string_view name) const {
    const std::size_t dot = name.rfind('.');
    const std::string_view extension = dot == 0 || dot == std::string_view::npos ? "" : name.substr(dot);
    if (extension == ".old") return Rotation{std::string(name.substr(0, dot)), {kNumbered, -1}};
    if (std::optional<Rotation> rotation = strip_rotation_suffix(name, "")) return rotation;
    std::optional<Rotation> rotation = strip_rotation_suffix(name.substr(0, name.size() - extension.size()), extension);
    if (!rotation || rotation->rank.front() != kNumbered) return rotation;
    // `node.1.log` is a log of its own unless there is a `node.log`, and `access.8443.log` is in any case.
    constexpr std::int64_t kHighestNumber = 365;
    const bool is_own_log = -rotation->rank.back() > kHighestNumber ||
                            (!names_.contains(rotation->before) && !scope_.roots.contains(prefix_ + rotation->before));
    return is_own_log ? std::nullopt : rotation;
  }

  std::string prefix_;
  const Scope& scope_;
  std::set<std::string> names_;
};

}  // namespace

std::string folder_prefix(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

std::vector<ListedFile> list_logs(const std::vector<std::string>& paths, std::set<std::string> roots) {
  Scope scope{std::move(roots)};
  for (const std::string& path : paths) {
    if (is_pattern(path)) scope.patterns.push_back(path);
    for (std::string& file : list_files(path)) scope.wanted.insert(std::move(file));
  }
  scope.roots.insert(scope.wanted.begin(), scope.wanted.end());
  std::set<std::string> folders;
  for (const std::string& root : scope.roots) folders.insert(folder_prefix(root));
  std::vector<ListedFile> files;
  for (const std::string& folder : folders) {
    constexpr int kMostTries = 100;
    for (int tries = 1; !LogFolder(folder, scope).list(files); ++tries) {
      if (tries == kMostTries) throw_io_error("list", folder + '.');
    }
  }

  // A file with two names, as where `app.log` is a link to today's file, goes by the one that is not a rotation.
  std::ranges::stable_sort(files, {}, &ListedFile::is_rotated);
  std::set<std::tuple<std::uint64_t, FileTime>> found;
  std::vector<ListedFile> distinct;
  for (ListedFile& file : files) {
    if (found.emplace(file.stamp.inode, file.stamp.born).second) distinct.push_back(std::move(file));
  }
  std::ranges::stable_sort(distinct, {},
                           [](const ListedFile& file) { return std::tie(file.log, file.rank, file.stamp.modified); });
  return distinct;
}

}  // namespace millrace::detail
