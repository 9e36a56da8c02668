#include <millrace/engine/io/file_system.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/io/fork.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <optional>

namespace millrace {
namespace {

using detail::throw_io_error;

class LocalFile final : public File {
 public:
  LocalFile(const std::string& path, int flags, mode_t permissions, std::string name)
      : number_(::open(path.c_str(), flags | O_CLOEXEC, permissions)), name_(std::move(name)) {
    if (number_ < 0) throw_io_error("open", name_);
  }
  LocalFile(const LocalFile&) = delete;
  LocalFile& operator=(const LocalFile&) = delete;

  ~LocalFile() override {
    // A child that has only just been forked may still have the file open, and so would keep the lock.
    if (lock_guard_) flock(number_, LOCK_UN);
    lock_guard_.reset();
    close(number_);
  }

  std::uint64_t size() const override {
    struct stat status{};
    if (fstat(number_, &status) != 0) throw_io_error("inspect", name_);
    return static_cast<std::uint64_t>(status.st_size);
  }

  void read(std::uint64_t offset, std::span<char> buffer) const override {
    if (detail::read_at(number_, offset, buffer, name_) < buffer.size())
      throw Error("cannot read {}: it is cut short.", name_);
  }

  void append(std::string_view bytes) override {
    // Writing back as the file grows leaves little for sync() to wait for.
    constexpr std::size_t kWriteBackBytes = 8 << 20;
    unflushed_ += bytes.size();
    while (!bytes.empty()) bytes.remove_prefix(checked(write(number_, bytes.data(), bytes.size()), "write"));
    if (unflushed_ < kWriteBackBytes) return;
    sync_file_range(number_, 0, 0, SYNC_FILE_RANGE_WRITE);
    unflushed_ = 0;
  }

  void truncate(std::uint64_t size) override {
    if (ftruncate(number_, static_cast<off_t>(size)) != 0) throw_io_error("write", name_);
  }

  void sync() override {
    if (fsync(number_) != 0 && errno != EINVAL) throw_io_error("write", name_);
  }

  bool try_lock() {
    lock_guard_.emplace(number_);
    if (flock(number_, LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) throw_io_error("lock", name_);
    return false;
  }

 private:
  std::size_t checked(ssize_t count, std::string_view action) const {
    if (count < 0 && errno != EINTR) throw_io_error(action, name_);
    return static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }

  int number_;
  std::string name_;
  std::size_t unflushed_ = 0;
  std::optional<detail::CloseOnFork> lock_guard_;
};

void require(const std::error_code& error, std::string_view action, const std::string& path) {
  errno = error.value();
  if (error) throw_io_error(action, path);
}

/// Returns false, with errno set, if it fails.
bool rename_unless_taken(const std::string& from, const std::string& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  if (errno != EINVAL && errno != ENOSYS && errno != EEXIST) return false;
  // NFS and CephFS cannot refuse in a rename, but can in a link. A crash may have left that link already made.
  const int error = link(from.c_str(), to.c_str()) == 0 ? 0 : errno;
  std::error_code ignored;
  if (error == 0 || std::filesystem::equivalent(from, to, ignored)) return unlink(from.c_str()) == 0;
  const bool has_no_links = error == EPERM || error == EOPNOTSUPP || error == ENOSYS;
  if (has_no_links && access(to.c_str(), F_OK) != 0) return ::rename(from.c_str(), to.c_str()) == 0;
  errno = has_no_links ? EEXIST : error;
  return false;
}

class LocalFileSystem final : public FileSystem {
 public:
  std::unique_ptr<File> open(const std::string& path, Mode mode, const std::string& name) override {
    int flags = mode == Mode::read ? O_RDONLY : O_RDWR | O_APPEND;
    if (mode >= Mode::create) flags |= O_CREAT | O_EXCL;
    return std::make_unique<LocalFile>(path, flags, mode == Mode::create_private ? 0600 : 0666, name);
  }

  std::unique_ptr<File> lock(const std::string& path) override {
    auto file = std::make_unique<LocalFile>(path, O_RDWR | O_CREAT, 0666, path);
    return file->try_lock() ? std::move(file) : nullptr;
  }

  bool exists(const std::string& path) override { return access(path.c_str(), F_OK) == 0; }

  std::vector<std::string> list(const std::string& folder) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
      names.push_back(entry->path().filename());
    require(error, "list", folder);
    return names;
  }

  void make_folders(const std::string& folder) override {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    require(error, "create", folder);
  }

  void rename(const std::string& from, const std::string& to, Existing existing) override {
    const bool is_done =
        existing == Existing::replace ? ::rename(from.c_str(), to.c_str()) == 0 : rename_unless_taken(from, to);
    if (!is_done) throw_io_error("publish", to);
  }

  void remove(const std::string& path) override {
    if (unlink(path.c_str()) != 0 && errno != ENOENT) throw_io_error("remove", path);
  }

  void sync_folder(const std::string& folder) override {
    // A folder that may be used but not listed cannot be opened, and so is synced along with everything else.
    if (faccessat(AT_FDCWD, folder.c_str(), R_OK, AT_EACCESS) != 0 && errno == EACCES) return ::sync();
    LocalFile(folder, O_RDONLY | O_DIRECTORY, 0, folder).sync();
  }
};

}  // namespace

std::shared_ptr<FileSystem> FileSystem::local() { return std::make_shared<LocalFileSystem>(); }

void detail::read_start(const File& file, std::uint64_t bytes, const std::function<void(std::string_view)>& visit) {
  constexpr std::uint64_t kPieceBytes = 1 << 20;
  std::string piece;
  for (std::uint64_t done = 0; done < bytes; done += piece.size()) {
    piece.resize(std::min(kPieceBytes, bytes - done));
    file.read(done, piece);
    visit(piece);
  }
}

std::size_t detail::read_at(int descriptor, std::uint64_t offset, std::span<char> buffer, const std::string& name) {
  std::size_t done = 0;
  while (done < buffer.size()) {
    const ssize_t count = pread(descriptor, &buffer[done], buffer.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw_io_error("read", name);
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  return done;
}

std::string detail::resolved_path(const std::string& path) {
  std::error_code error;
  const std::filesystem::path target = std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  return error ? path : target.native();
}

std::string detail::folder_of(const std::string& path) {
  const std::string folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

}  // namespace millrace
