#include <millrace/engine/checkpoint/folder.hpp>

#include <millrace/engine/base/configuration.hpp>

#include <algorithm>
#include <filesystem>

namespace millrace::detail {
namespace {

constexpr std::string_view kPrefix = "checkpoint-";
constexpr const char* kPublished = ".published";

/// Of a checkpoint, or with `any_suffix` of a file that goes with one. 0 for any other name.
std::uint64_t number_in(std::string_view name, bool any_suffix) {
  if (!name.starts_with(kPrefix)) return 0;
  for (const std::string_view suffix : {".partial", kPublished}) {
    if (any_suffix && name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  std::uint64_t number = 0;
  return parse_setting(name.substr(kPrefix.size()), number) ? number : 0;
}

}  // namespace

CheckpointFolder::CheckpointFolder(FileSystem& files, std::string path) : files_(files), path_(std::move(path)) {
  files_.make_folders(path_);
  files_.sync_folder(path_ + "/..");
  lock_ = files_.lock(path_ + "/lock");
  if (!lock_)
    throw Error("another job is using the checkpoint folder {}. Stop it, or give each its own folder.", path_);
  if (const std::vector<std::uint64_t> all = numbers(); !all.empty()) last_number_ = all.front();
}

std::vector<std::uint64_t> CheckpointFolder::numbers() const {
  std::vector<std::uint64_t> newest_first;
  for (const std::string& name : files_.list(path_)) {
    if (const std::uint64_t number = number_in(name, false); number > 0) newest_first.push_back(number);
  }
  std::ranges::sort(newest_first, std::greater());
  return newest_first;
}

std::string CheckpointFolder::path_of(std::uint64_t number) const {
  return std::filesystem::path(path_) / fmt::format("{}{:06}", kPrefix, number);
}

std::unique_ptr<CheckpointFile> CheckpointFolder::open_newest() {
  damage_.clear();
  for (const std::uint64_t number : numbers()) {
    try {
      std::unique_ptr<CheckpointFile> checkpoint = CheckpointFile::open(files_, path_of(number));
      newest_whole_ = number;
      return checkpoint;
    } catch (const DamagedCheckpoint& error) {
      damage_ += fmt::format("{}; ", error.what());
    }
  }
  if (damage_.empty()) return nullptr;
  throw DamagedCheckpoint(
      "{}there is no checkpoint to fall back on. Restore from a kept one, or remove the folder to start afresh.",
      damage_);
}

std::unique_ptr<CheckpointFile> CheckpointFolder::begin(std::uint64_t number) {
  last_number_ = number;
  return CheckpointFile::create(files_, path_of(number));
}

void CheckpointFolder::prune() {
  const std::uint64_t fallback = std::exchange(newest_whole_, last_number_);
  for (const std::string& name : files_.list(path_)) {
    const std::uint64_t number = number_in(name, true);
    if (number > 0 && number != fallback && number != newest_whole_) files_.remove(path_ + '/' + name);
  }
}

void CheckpointFolder::mark_published() {
  const std::string marker = path_of(newest_whole_) + kPublished;
  if (files_.exists(marker)) return;
  files_.open(marker, FileSystem::Mode::create, marker)->sync();
  files_.sync_folder(path_);
}

bool CheckpointFolder::is_published() const { return files_.exists(path_of(newest_whole_) + kPublished); }

std::string checkpoint_at(FileSystem& files, const std::string& path) {
  if (!files.exists(path + "/.")) return path;
  const std::vector<std::string> names = files.list(path);
  const auto number = [](const std::string& name) { return number_in(name, false); };
  const auto newest = std::ranges::max_element(names, {}, number);
  if (newest == names.end() || number(*newest) == 0)
    throw Error("the folder {} holds no checkpoint. Check the path.", path);
  return std::filesystem::path(path) / *newest;
}

}  // namespace millrace::detail
