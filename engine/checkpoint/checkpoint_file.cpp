#include <millrace/engine/checkpoint/checkpoint_file.hpp>

#include <millrace/engine/base/cores.hpp>
#include <millrace/engine/base/key.hpp>
#include <millrace/engine/serialization/codec.hpp>

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

namespace millrace::detail {
namespace {

constexpr std::string_view kMagic = "MILLRACE";

/// The manifest's offset, the version, and a checksum of all from that offset up to itself. It never changes.
constexpr std::size_t kFooterBytes = 8 + 4 + 8;

}  // namespace

std::unique_ptr<CheckpointFile> CheckpointFile::create(FileSystem& files, const std::string& path) {
  std::unique_ptr<CheckpointFile> made(new CheckpointFile(files, path));
  made->begin();
  made->file_->append(kMagic);
  made->size_ = kMagic.size();
  return made;
}

std::unique_ptr<CheckpointFile> CheckpointFile::open(FileSystem& files, const std::string& path) {
  std::unique_ptr<CheckpointFile> opened = open_lazily(files, path);
  opened->check_blocks();
  return opened;
}

std::unique_ptr<CheckpointFile> CheckpointFile::open_lazily(FileSystem& files, const std::string& path) {
  std::unique_ptr<CheckpointFile> opened(new CheckpointFile(files, path));
  opened->file_ = files.open(path, FileSystem::Mode::read, path);
  opened->size_ = opened->file_->size();
  opened->read_manifest();
  return opened;
}

CheckpointFile::~CheckpointFile() {
  try {
    if (!temporary_.empty()) files_.remove(temporary_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the folder's next pruning tries again
  }
}

void CheckpointFile::begin() {
  temporary_ = path_ + ".partial";
  files_.remove(temporary_);
  file_ = files_.open(temporary_, FileSystem::Mode::create_private, path_);
}

void CheckpointFile::publish() {
  file_->sync();
  files_.rename(temporary_, path_, FileSystem::Existing::replace);
  temporary_.clear();
  files_.sync_folder(folder_of(path_));
}

void CheckpointFile::put(Encoder& bytes, Block& block) {
  block.size = bytes.size();
  block.checksum = hash_bytes(bytes.bytes());
  const std::scoped_lock lock(mutex_);
  file_->append(bytes.bytes());
  block.offset = std::exchange(size_, size_ + block.size);
  bytes.clear();
}

std::string_view CheckpointFile::get(const Block& block, std::string& buffer) const {
  if (block.offset > size_ || block.size > size_ - block.offset) throw DamagedCheckpoint("{} is cut short", path_);
  if (buffer.size() < block.size) buffer.resize(block.size);
  const std::string_view bytes(buffer.data(), block.size);
  file_->read(block.offset, {buffer.data(), bytes.size()});
  if (hash_bytes(bytes) != block.checksum) throw DamagedCheckpoint("{} is damaged near byte {}", path_, block.offset);
  return bytes;
}

void CheckpointFile::complete(Manifest manifest) {
  manifest_ = std::move(manifest);
  Encoder end;
  encode(end, manifest_);
  end.write_plain(size_);
  end.write_plain(kVersion);
  end.write_plain(hash_bytes(end.bytes()));
  file_->append(end.bytes());
  size_ += end.size();
  publish();
}

void CheckpointFile::copy_to(const std::string& path) const {
  CheckpointFile copy(files_, path);
  copy.begin();
  read_start(*file_, size_, [&copy](std::string_view piece) { copy.file_->append(piece); });
  copy.publish();
}

void CheckpointFile::read_manifest() {
  const auto read = [this](std::uint64_t offset, std::uint64_t size) {
    std::string bytes(size, '\0');
    file_->read(offset, bytes);
    return bytes;
  };
  if (size_ < kMagic.size() + kFooterBytes || read(0, kMagic.size()) != kMagic)
    throw DamagedCheckpoint("{} is damaged, or is not a checkpoint", path_);
  const auto [offset, version, checksum] =
      from_bytes<std::tuple<std::uint64_t, std::uint32_t, std::uint64_t>>(read(size_ - kFooterBytes, kFooterBytes));
  const std::string end = offset <= size_ - kFooterBytes ? read(offset, size_ - offset - sizeof checksum) : "";
  if (end.empty() || hash_bytes(end) != checksum)
    throw DamagedCheckpoint("{} is damaged or cut short at its end", path_);
  if (version != kVersion)
    throw Error("{} has format version {}, and this release reads version {}. Use a later release.", path_, version,
                kVersion);
  manifest_ = from_bytes<Manifest>(end);
  if (manifest_.key_groups != kKeyGroups)
    throw Error("{} has {} key groups, and this release has {}.", path_, manifest_.key_groups, kKeyGroups);
}

void CheckpointFile::check_blocks() const {
  std::vector<const Block*> blocks;
  for (const SavedOperator& saved : manifest_.operators) {
    for (const Section& section : saved.sections) {
      for (const Block& block : section.blocks) blocks.push_back(&block);
    }
  }
  std::ranges::sort(blocks, {}, &Block::offset);
  const auto check = [&](const tbb::blocked_range<std::size_t>& range) {
    std::string buffer;
    for (std::size_t index = range.begin(); index < range.end(); ++index) get(*blocks[index], buffer);
  };
  const tbb::blocked_range<std::size_t> all(0, blocks.size());
  // oneTBB ignores a cgroup's quota of cores, and ThreadSanitizer cannot see how it synchronises.
  constexpr std::uint64_t kBytesWorthAThread = 8 << 20;
  const int threads =
      static_cast<int>(std::min(1 + size_ / kBytesWorthAThread, static_cast<std::uint64_t>(available_cores())));
  if (threads == 1 || __has_feature(thread_sanitizer)) return check(all);
  tbb::task_arena(threads).execute([&] { tbb::parallel_for(all, check); });
}

}  // namespace millrace::detail
