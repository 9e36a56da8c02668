#include <millrace/operators/connectors/files/pending_file.hpp>

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <random>

namespace millrace::detail {
namespace {

namespace fs = std::filesystem;

std::uint64_t hash_of_start(const File& file, std::uint64_t bytes) {
  RunningHash hash;
  read_start(file, bytes, [&hash](std::string_view piece) { hash.add(piece); });
  return hash.value();
}

std::optional<std::string> find_source(const JobSettings& settings, const std::string& destination,
                                       const PendingFile::Progress& progress) {
  for (const std::string& path : {PendingFile::temporary_name(destination, PendingFile::tag_for(settings)),
                                  PendingFile::temporary_name(destination, progress.tag), destination,
                                  PendingFile::superseded_name(destination)}) {
    if (!settings.files->exists(path)) continue;
    const std::unique_ptr<File> file = settings.files->open(path, FileSystem::Mode::read, path);
    if (file->size() >= progress.bytes && hash_of_start(*file, progress.bytes) == progress.hash) return path;
  }
  return std::nullopt;
}

}  // namespace

std::string PendingFile::hidden_name(const std::string& destination, std::string_view suffix) {
  constexpr std::size_t kLongestStem = 200;
  const fs::path path = destination;
  return path.parent_path() / fmt::format(".{}.{}", path.filename().string().substr(0, kLongestStem), suffix);
}

std::string PendingFile::tag_for(const JobSettings& settings) {
  const std::string& folder = settings.checkpoints.folder;
  return fmt::format("{:08x}", folder.empty() ? std::random_device()() : hash_key(resolved_path(folder + "/lock")));
}

void PendingFile::require_source(const JobSettings& settings, const std::string& destination, const Progress& progress,
                                 const Restored& restored) {
  if (progress.bytes == 0 || find_source(settings, resolved_path(destination), progress)) return;
  restored.refuse(fmt::format("the {} bytes that it had written of {} are neither there nor in {}", progress.bytes,
                              destination, temporary_name(destination, progress.tag)));
}

PendingFile::PendingFile(const JobSettings& settings, const std::string& destination,
                         const std::optional<Progress>& from)
    : files_(settings.files),
      stays_(!settings.checkpoints.folder.empty()),
      name_(destination),
      destination_(resolved_path(destination)),
      tag_(tag_for(settings)),
      temporary_(temporary_name(destination_, tag_)),
      codec_(Codec::for_file(destination, Codec::Direction::pack)),
      is_packing_(codec_ && !from),
      packed_(codec_ ? 64 << 10 : 0, '\0') {
  if (settings.checkpoints.enabled()) hash_.emplace();
  const std::optional<std::string> source = from ? find_source(settings, destination_, *from) : std::nullopt;
  if (source == temporary_) {
    std::error_code ignored;
    fs::permissions(temporary_, fs::perms::owner_write, fs::perm_options::add, ignored);
    file_ = files_->open(temporary_, FileSystem::Mode::append, name_);
    copy_ownership();
    file_->truncate(from->bytes);
    read_start(*file_, from->bytes, [this](std::string_view piece) { hash_->add(piece); });
    return;
  }
  if (!source && from && from->bytes > 0) throw Error("{} has gone.", temporary_);
  try {
    if (stays_) files_->remove(temporary_);
    file_ = files_->open(temporary_, FileSystem::Mode::create, name_);
    copy_ownership();
  } catch (const Error&) {
    if (file_) files_->remove(temporary_);
    throw;
  }
  if (!source) return;
  read_start(*files_->open(*source, FileSystem::Mode::read, *source), from->bytes,
             [this](std::string_view piece) { append(piece); });
}

/// A private file stays private, and stays its owner's.
void PendingFile::copy_ownership() const {
  struct stat earlier{};
  struct stat own{};
  if (stat(destination_.c_str(), &earlier) != 0 || stat(temporary_.c_str(), &own) != 0) return;
  const bool has_same_owners = earlier.st_uid == own.st_uid && earlier.st_gid == own.st_gid;
  if (!has_same_owners && chown(temporary_.c_str(), earlier.st_uid, earlier.st_gid) != 0)
    throw Error("{} would lose its owner or its group if it were replaced. Remove it, or write somewhere else.", name_);
  chmod(temporary_.c_str(), earlier.st_mode & ACCESSPERMS);  // Some file systems have no permissions.
}

PendingFile::~PendingFile() {
  try {
    if (!stays_ && !temporary_.empty()) files_->remove(temporary_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is hidden, and there is no one to tell
  }
}

void PendingFile::write(std::string_view bytes) {
  if (!codec_) return append(bytes);
  is_packing_ = is_packing_ || !bytes.empty();
  pack(bytes, false);
}

void PendingFile::append(std::string_view bytes) {
  file_->append(bytes);
  if (hash_) hash_->add(bytes);
}

void PendingFile::pack(std::string_view bytes, bool last) {
  while (last ? !codec_->at_boundary() : !bytes.empty()) append({packed_.data(), codec_->step(bytes, packed_, last)});
}

/// Packed streams may follow one another in a file, so it can be cut back to the end of one.
void PendingFile::end_packing() {
  if (!std::exchange(is_packing_, false)) return;
  pack({}, true);
  codec_ = Codec::for_file(name_, Codec::Direction::pack);
}

PendingFile::Progress PendingFile::save(Snapshot& snapshot) {
  end_packing();
  snapshot.before_completing(
      [file = file_, files = files_, folder = std::exchange(is_listed_, true) ? "" : folder_of(temporary_)] {
        file->sync();
        if (!folder.empty()) files->sync_folder(folder);
      });
  return {tag_, file_->size(), hash_->value()};
}

bool PendingFile::extends_destination() const {
  const std::unique_ptr<File> older = files_->open(destination_, FileSystem::Mode::read, name_);
  const std::uint64_t bytes = older->size();
  return bytes <= file_->size() && hash_of_start(*older, bytes) == hash_of_start(*file_, bytes);
}

void PendingFile::finish(RuntimeContext& context) {
  end_packing();
  context.before_blocking();
  file_->sync();
}

void PendingFile::publish(FileSystem::Existing existing) {
  const std::string temporary = std::exchange(temporary_, {});
  try {
    files_->rename(temporary, destination_, existing);
  } catch (const Error& error) {
    throw Error("{} The output is kept in {}", error.what(), temporary);
  }
  files_->sync_folder(folder_of(destination_));
}

}  // namespace millrace::detail
