#pragma once

#include <millrace/operators/connectors/block_reader.hpp>
#include <millrace/operators/connectors/files/path.hpp>

#include <chrono>
#include <initializer_list>
#include <memory>
#include <vector>

namespace millrace {

/// Files to read as one ordered input. Each path is a file, `-` for stdin, a folder, or a pattern such as `logs/*.gz`.
/// A list is read in its own order, and a folder or a pattern in name order. Files in gzip or zstd are unpacked.
class Files {
 public:
  /// Nothing is listed or opened until the job starts.
  template <std::convertible_to<Path> One>
  Files(const One& path) : paths_{Path(path).string()} {}  // NOLINT(google-explicit-constructor)

  Files(std::initializer_list<Path> paths) : Files(std::vector<Path>(paths)) {}

  template <std::convertible_to<Path> Each>
  Files(const std::vector<Each>& paths) {  // NOLINT(google-explicit-constructor)
    for (const Each& path : paths) paths_.push_back(Path(path).string());
  }

  /// Keeps reading each file as it grows, and through its rotations: every line that is kept arrives once, in order. If
  /// some may have been lost, the job stops and names the gap.
  Files follow() const { return in_mode(Mode::follow, std::chrono::milliseconds(50)); }

  /// For follow(): has a gap logged, and the job go on with the lines that are left.
  Files allow_gaps() const {
    Files files = *this;
    files.allows_gaps_ = true;
    return files;
  }

  /// Keeps looking for new files. Each is read once, after it has stayed the same for one `interval`.
  Files watch(std::chrono::milliseconds interval = std::chrono::seconds(1)) const {
    return in_mode(Mode::watch, interval);
  }

  /// For Millrace's own headers.
  std::unique_ptr<detail::BlockReader> make_reader(detail::TextRules rules) const;

 private:
  enum class Mode : std::uint8_t { once, follow, watch };

  Files in_mode(Mode mode, std::chrono::milliseconds interval) const {
    Files files = *this;
    files.mode_ = mode;
    files.interval_ = interval;
    return files;
  }

  std::vector<std::string> paths_;
  Mode mode_ = Mode::once;
  std::chrono::milliseconds interval_{};
  bool allows_gaps_ = false;
};

}  // namespace millrace
