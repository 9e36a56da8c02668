#include <millrace/operators/connectors/pending_file.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <random>

namespace millrace::detail {
namespace {

namespace fs = std::filesystem;

/// Writing back as the file grows leaves little for sync() to wait for.
constexpr std::size_t kWriteBackBytes = 8 << 20;

/// A link's target is replaced, not the link.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path), error);
  return error ? path : target;
}

fs::path hidden_beside(const fs::path& path) {
  constexpr std::size_t kLongestStem = 200;
  const std::string stem = path.filename().string().substr(0, kLongestStem);
  return path.parent_path() / fmt::format(".{}.{:08x}.inprogress", stem, std::random_device()());
}

}  // namespace

PendingFile::PendingFile(const fs::path& destination)
    : destination_(resolved(destination)),
      temporary_(hidden_beside(destination_)),
      file_(Descriptor::open(temporary_, O_WRONLY | O_CREAT | O_EXCL, destination)) {
  // A private file stays private.
  if (struct stat earlier{}; stat(destination_.c_str(), &earlier) == 0) fchmod(file_.number(), earlier.st_mode & 0777);
}

PendingFile::~PendingFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void PendingFile::write(std::string_view bytes, RuntimeContext& context) {
  file_.write(bytes, context);
  unflushed_ += bytes.size();
  if (unflushed_ < kWriteBackBytes) return;
  sync_file_range(file_.number(), 0, 0, SYNC_FILE_RANGE_WRITE);
  unflushed_ = 0;
}

void PendingFile::publish() {
  if (rename(temporary_.c_str(), destination_.c_str()) != 0) throw_io_error("replace", destination_.string());
  temporary_.clear();
  Descriptor::open(destination_.parent_path(), O_RDONLY | O_DIRECTORY, destination_.parent_path()).sync();
}

}  // namespace millrace::detail
