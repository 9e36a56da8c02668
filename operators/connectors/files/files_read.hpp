#pragma once

#include <millrace/engine/base/record.hpp>
#include <millrace/operators/connectors/files/input_file.hpp>

#include <functional>
#include <map>
#include <string>

namespace millrace::detail {

/// The files that an input has finished, and the one that it has open: its position for a checkpoint.
class FilesRead {
 public:
  enum class Comparison : std::uint8_t { unread, read, grown_or_cut, replaced };

  void begin(const std::string& path) { open_ = path; }

  /// The file that was begun has been read to its end. `hash` is that of all its bytes, after unpacking.
  void finish(const InputFile& file, std::uint64_t hash);

  /// For each pair, the file that was read under the first name now has the second.
  using Renames = std::vector<std::pair<std::string, std::string>>;
  void note_new_names(const Renames& renames);

  /// Finds those of `files` that were read under another name, or another spelling of their path, and notes their new
  /// names.
  void find_new_names(const std::vector<std::string>& files);

  void forget_all_but(const std::function<bool(const std::string&)>& keep);

  /// The path of the file that is being read, or empty if there is none.
  const std::string& open() const { return open_; }

  std::uint64_t times_read(const std::string& path) const { return done_.contains(path) ? done_.at(path).times : 0; }

  /// How the file at `path` compares with the one that was read there. Its content is hashed again only if its stamp
  /// has changed.
  Comparison compare(const std::string& path) const;

  std::string encoded() const;
  static FilesRead decoded(std::string_view bytes);

 private:
  struct Mark {
    std::uint64_t size = 0;
    std::uint64_t head = 0;  // The hash of its first bytes.
    std::uint64_t times = 0;

    MILLRACE_SAVED_FIELDS(Mark, size, head, times)
  };

  struct Identity {
    FileStamp stamp;
    std::uint64_t hash = 0;

    MILLRACE_SAVED_FIELDS(Identity, stamp, hash)
  };

  std::map<std::string, Mark> done_;
  std::string open_;
  std::map<std::string, Identity> identities_;  // Encoded last. The first release's positions end before it.
};

}  // namespace millrace::detail
