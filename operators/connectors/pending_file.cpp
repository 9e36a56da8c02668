#include <millrace/operators/connectors/pending_file.hpp>

#include <millrace/operators/connectors/file_list.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <random>

namespace millrace::detail {
namespace {

namespace fs = std::filesystem;

/// Writing back as the file grows leaves little for sync() to wait for.
constexpr std::size_t kWriteBackBytes = 8 << 20;

fs::path hidden_beside(const fs::path& path) {
  constexpr std::size_t kLongestStem = 200;
  const std::string stem = path.filename().string().substr(0, kLongestStem);
  return path.parent_path() / fmt::format(".{}.{:08x}.inprogress", stem, std::random_device()());
}

}  // namespace

PendingFile::PendingFile(const fs::path& destination)
    : destination_(resolved_path(destination)),
      temporary_(hidden_beside(destination_)),
      file_(Descriptor::open(temporary_, O_WRONLY | O_CREAT | O_EXCL, destination)),
      codec_(Codec::for_file(destination, Codec::Direction::pack)),
      packed_(codec_ ? 64 << 10 : 0, '\0') {
  // A private file stays private.
  if (struct stat earlier{}; stat(destination_.c_str(), &earlier) == 0) fchmod(file_.number(), earlier.st_mode & 0777);
}

PendingFile::~PendingFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void PendingFile::write(std::string_view bytes, RuntimeContext& context) {
  codec_ ? pack(bytes, false, context) : write_raw(bytes, context);
}

void PendingFile::finish(RuntimeContext& context) {
  if (codec_) pack({}, true, context);
  context.before_blocking();
  file_.sync();
}

void PendingFile::pack(std::string_view bytes, bool last, RuntimeContext& context) {
  while (last ? !codec_->at_boundary() : !bytes.empty())
    write_raw({packed_.data(), codec_->step(bytes, packed_, last)}, context);
}

void PendingFile::write_raw(std::string_view bytes, RuntimeContext& context) {
  file_.write(bytes, context);
  unflushed_ += bytes.size();
  if (unflushed_ < kWriteBackBytes) return;
  sync_file_range(file_.number(), 0, 0, SYNC_FILE_RANGE_WRITE);
  unflushed_ = 0;
}

void PendingFile::publish(Existing existing) {
  int outcome = existing == Existing::refuse
                    ? renameat2(AT_FDCWD, temporary_.c_str(), AT_FDCWD, destination_.c_str(), RENAME_NOREPLACE)
                    : -1;
  // Some file systems cannot refuse.
  if (outcome != 0 && (existing == Existing::replace || errno == EINVAL))
    outcome = rename(temporary_.c_str(), destination_.c_str());
  if (outcome != 0) throw_io_error("publish", destination_.string());
  temporary_.clear();
  Descriptor::open(destination_.parent_path(), O_RDONLY | O_DIRECTORY, destination_.parent_path()).sync();
}

}  // namespace millrace::detail
