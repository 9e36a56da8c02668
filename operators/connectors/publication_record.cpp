#include <millrace/operators/connectors/publication_record.hpp>

#include <millrace/engine/base/configuration.hpp>
#include <millrace/engine/base/key.hpp>

namespace millrace::detail {

std::set<std::uint64_t> numbers_in_names(FileSystem& files, const std::string& folder, std::string_view prefix,
                                         std::string_view suffix) {
  std::set<std::uint64_t> found;
  for (const std::string& name : files.list(folder)) {
    if (name.size() <= prefix.size() + suffix.size() || !name.starts_with(prefix) || !name.ends_with(suffix)) continue;
    std::uint64_t number = 0;
    if (parse_setting(name.substr(prefix.size(), name.size() - prefix.size() - suffix.size()), number))
      found.insert(number);
  }
  return found;
}

PublicationRecord::PublicationRecord(const JobSettings& settings, std::string_view kind, const std::string& output)
    : files_(settings.files),
      folder_(settings.checkpoints.folder),
      prefix_(fmt::format("{}-{:08x}-", kind, hash_key(output))) {}

std::string PublicationRecord::path_of(std::uint64_t number) const {
  return fmt::format("{}/{}{:06}", folder_, prefix_, number);
}

std::uint64_t PublicationRecord::highest() const {
  if (folder_.empty()) return 0;
  const std::set<std::uint64_t> all = numbers_in_names(*files_, folder_, prefix_, "");
  return all.empty() ? 0 : *all.rbegin();
}

void PublicationRecord::set(std::uint64_t highest) {
  if (folder_.empty()) return;
  const std::set<std::uint64_t> earlier = numbers_in_names(*files_, folder_, prefix_, "");
  if (earlier.empty() && highest == 0) return;
  if (earlier.empty()) {
    files_->open(path_of(highest), FileSystem::Mode::create, path_of(highest));
  } else {
    for (const std::uint64_t number : earlier)
      files_->rename(path_of(number), path_of(highest), FileSystem::Existing::replace);
  }
  files_->sync_folder(folder_);
}

std::string PublicationRecord::way_to_add(std::uint64_t number) const {
  if (folder_.empty()) return "";
  return fmt::format(". If a reader has taken it, or you can do without it, create the empty file {}", path_of(number));
}

}  // namespace millrace::detail
