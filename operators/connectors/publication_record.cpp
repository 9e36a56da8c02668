#include <millrace/operators/connectors/publication_record.hpp>

#include <millrace/engine/base/configuration.hpp>
#include <millrace/engine/base/key.hpp>

#include <algorithm>

namespace millrace::detail {

PublicationRecord::PublicationRecord(const JobSettings& settings, std::string_view kind, const std::string& output)
    : files_(settings.files),
      folder_(settings.checkpoints.folder),
      prefix_(fmt::format("{}-{:08x}-", kind, hash_key(output))) {}

std::string PublicationRecord::path_of(std::uint64_t number) const {
  return fmt::format("{}/{}{:06}", folder_, prefix_, number);
}

std::vector<std::uint64_t> PublicationRecord::numbers() const {
  std::vector<std::uint64_t> found;
  if (folder_.empty()) return found;
  for (const std::string& name : files_->list(folder_)) {
    if (std::uint64_t number = 0; name.starts_with(prefix_) && parse_setting(name.substr(prefix_.size()), number))
      found.push_back(number);
  }
  return found;
}

std::uint64_t PublicationRecord::highest() const {
  const std::vector<std::uint64_t> all = numbers();
  return all.empty() ? 0 : std::ranges::max(all);
}

void PublicationRecord::set(std::uint64_t highest) {
  const std::vector<std::uint64_t> earlier = numbers();
  if (folder_.empty() || (earlier.empty() && highest == 0)) return;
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
