#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

/// An open file. sync() may be called while another thread appends, and any number of threads may read at once.
class File {
 public:
  virtual ~File() = default;

  /// In bytes, with all that has been appended.
  virtual std::uint64_t size() const = 0;

  /// Fills all of `buffer`.
  virtual void read(std::uint64_t offset, std::span<char> buffer) const = 0;
  virtual void append(std::string_view bytes) = 0;
  virtual void truncate(std::uint64_t size) = 0;

  /// Returns when what was written would outlive a loss of power.
  virtual void sync() = 0;
};

/// Where checkpoints and file sinks write. Replace it in a test, to lose a write or fill the disk.
///
/// Threads: any. A call that fails throws Error.
class FileSystem {
 public:
  /// How open() opens a file.
  enum class Mode : std::uint8_t {
    read,
    append,
    create,          ///< The file must not exist.
    create_private,  ///< The file must not exist, and only its owner may read it.
  };

  /// What rename() does if the new name is taken.
  enum class Existing : std::uint8_t { replace, refuse };

  /// The operating system's, which is the default.
  static std::shared_ptr<FileSystem> local();

  virtual ~FileSystem() = default;

  /// `name` is for messages.
  virtual std::unique_ptr<File> open(const std::string& path, Mode mode, const std::string& name) = 0;

  /// Creates the file if need be, and holds it until the result is destroyed. Null if someone else does.
  virtual std::unique_ptr<File> lock(const std::string& path) = 0;

  /// Whether there is a file or a folder at that path.
  virtual bool exists(const std::string& path) = 0;

  /// The names in a folder.
  virtual std::vector<std::string> list(const std::string& folder) = 0;
  virtual void make_folders(const std::string& folder) = 0;
  virtual void rename(const std::string& from, const std::string& to, Existing existing) = 0;

  /// Does nothing if there is no such file.
  virtual void remove(const std::string& path) = 0;

  /// Returns when the files made, renamed and removed in the folder would stay so after a loss of power.
  virtual void sync_folder(const std::string& folder) = 0;
};

namespace detail {

/// Calls `visit` with the first `bytes` of the file, a piece at a time.
void read_start(const File& file, std::uint64_t bytes, const std::function<void(std::string_view)>& visit);

/// Fills `buffer` from an open file, and returns how much of it there was before the file's end. `name` is for
/// messages.
std::size_t read_at(int descriptor, std::uint64_t offset, std::span<char> buffer, const std::string& name);

/// Absolute, and with links followed as far as they exist.
std::string resolved_path(const std::string& path);

/// The folder that holds `path`.
std::string folder_of(const std::string& path);

}  // namespace detail

}  // namespace millrace
