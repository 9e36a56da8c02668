#include <millrace/operators/connectors/spool.hpp>

#include <millrace/engine/base/error.hpp>

#include <cstdlib>
#include <random>

namespace millrace {
namespace {

constexpr std::size_t kSpoolBufferBytes = 1 << 20;

std::unique_ptr<File> create_unnamed_file() {
  const char* const chosen = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): Millrace never sets a variable
  // The default is not /tmp, which is often kept in memory.
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
  std::random_device random;
  const std::string path = fmt::format("{}/millrace-spool-{:08x}{:08x}", folder, random(), random());
  const std::shared_ptr<FileSystem> files = FileSystem::local();
  std::unique_ptr<File> file =
      files->open(path, FileSystem::Mode::create_private, fmt::format("a spool file in {} (see TMPDIR)", folder));
  files->remove(path);
  return file;
}

}  // namespace

void Spool::append(std::string_view bytes) {
  buffer_ += bytes;
  if (buffer_.size() < kSpoolBufferBytes) return;
  if (!file_) {
    file_ = create_unnamed_file();
    file_bytes_ = 0;
  }
  // A write that failed may have left some of the buffer in the file.
  if (file_->size() != file_bytes_) file_->truncate(file_bytes_);
  file_->append(buffer_);
  file_bytes_ += buffer_.size();
  buffer_.clear();
}

void Spool::read(const std::function<void(std::string_view)>& visit) const {
  if (file_) detail::read_start(*file_, file_bytes_, visit);
  if (!buffer_.empty()) visit(buffer_);
}

}  // namespace millrace
