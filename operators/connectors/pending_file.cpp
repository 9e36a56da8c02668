#include <millrace/operators/connectors/pending_file.hpp>

#include <millrace/operators/connectors/file_list.hpp>

#include <filesystem>
#include <random>

namespace millrace::detail {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> find_source(const JobSettings& settings, const std::string& destination,
                                       const PendingFile::Progress& progress) {
  for (const std::string& path : {PendingFile::temporary_name(destination, PendingFile::tag_for(settings)),
                                  PendingFile::temporary_name(destination, progress.tag), destination,
                                  PendingFile::superseded_name(destination)}) {
    if (!settings.files->exists(path)) continue;
    const std::unique_ptr<File> file = settings.files->open(path, FileSystem::Mode::read, path);
    if (file->size() < progress.bytes) continue;
    RunningHash hash;
    read_start(*file, progress.bytes, [&hash](std::string_view piece) { hash.add(piece); });
    if (hash.value() == progress.hash) return path;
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
    file_ = files_->open(temporary_, FileSystem::Mode::append, name_);
    file_->truncate(from->bytes);
    read_start(*file_, from->bytes, [this](std::string_view piece) { hash_->add(piece); });
    return;
  }
  if (!source && from && from->bytes > 0) throw Error("{} has gone.", temporary_);
  create();
  if (!source) return;
  read_start(*files_->open(*source, FileSystem::Mode::read, *source), from->bytes,
             [this](std::string_view piece) { append(piece); });
}

void PendingFile::create() {
  if (stays_) files_->remove(temporary_);
  file_ = files_->open(temporary_, FileSystem::Mode::create, name_);
  // A private file stays private.
  std::error_code absent;
  if (const fs::file_status earlier = fs::status(destination_, absent); !absent)
    fs::permissions(temporary_, earlier.permissions() & fs::perms::all, absent);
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
  const auto hash_of_start = [bytes = older->size()](const File& file) {
    RunningHash hash;
    read_start(file, bytes, [&hash](std::string_view piece) { hash.add(piece); });
    return hash.value();
  };
  return older->size() <= file_->size() && hash_of_start(*older) == hash_of_start(*file_);
}

void PendingFile::finish(RuntimeContext& context) {
  end_packing();
  context.before_blocking();
  file_->sync();
}

void PendingFile::publish(FileSystem::Existing existing) {
  files_->rename(temporary_, destination_, existing);
  temporary_.clear();
  files_->sync_folder(folder_of(destination_));
}

}  // namespace millrace::detail
