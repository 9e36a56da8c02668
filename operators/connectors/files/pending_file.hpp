#pragma once

#include <millrace/engine/base/running_hash.hpp>
#include <millrace/engine/runtime/operator.hpp>
#include <millrace/operators/connectors/compression.hpp>

namespace millrace::detail {

/// A file in the making. It has a hidden name beside its destination until publish(). Without checkpoints it is
/// removed if that never comes. With them it stays, for the job to go on with.
class PendingFile {
 public:
  /// How much of the file had been written at a checkpoint.
  struct Progress {
    std::string tag;  ///< Part of its hidden name.
    std::uint64_t bytes = 0;
    std::uint64_t hash = 0;

    MILLRACE_SAVED_FIELDS(Progress, tag, bytes, hash)
  };

  /// The file is packed if its extension asks for it. With `from`, it starts with the bytes that it had at that
  /// checkpoint: see require_source().
  PendingFile(const JobSettings& settings, const std::string& destination,
              const std::optional<Progress>& from = std::nullopt);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  /// Refuses the restore unless some file still starts with the bytes that `progress` describes. That may be the hidden
  /// file, or one that has since been published.
  static void require_source(const JobSettings& settings, const std::string& destination, const Progress& progress,
                             const Restored& restored);

  static std::string hidden_name(const std::string& destination, std::string_view suffix);
  static std::string temporary_name(const std::string& destination, const std::string& tag) {
    return hidden_name(destination, tag + ".inprogress");
  }
  static std::string superseded_name(const std::string& destination) { return hidden_name(destination, "superseded"); }

  /// The part of the hidden name that tells jobs apart. It is the same for every run of a job that has a checkpoint
  /// folder, so that a crash leaves nothing behind for good.
  static std::string tag_for(const JobSettings& settings);

  void write(std::string_view bytes);

  /// Returns the progress so far, and has the checkpoint sync the file before it completes.
  Progress save(Snapshot& snapshot);

  /// Completes the file, and waits until it is on the disk.
  void finish(RuntimeContext& context);

  /// Gives the file its name, in one step. Call finish() first.
  void publish(FileSystem::Existing existing);

  /// Whether this file starts with the whole content of the file at its destination, which must exist.
  bool extends_destination() const;

  /// Instead of publish(): leaves the file under its hidden name, and returns its tag.
  std::string leave() {
    temporary_.clear();
    return tag_;
  }

 private:
  void copy_ownership() const;
  void append(std::string_view bytes);
  void end_packing();
  void pack(std::string_view bytes, bool last);

  std::shared_ptr<FileSystem> files_;
  bool stays_;
  std::string name_;
  std::string destination_;
  std::string tag_;
  std::string temporary_;
  std::shared_ptr<File> file_;
  std::unique_ptr<Codec> codec_;
  std::optional<RunningHash> hash_;  // With checkpoints.
  bool is_packing_ = false;          // A gzip member or a zstd frame is open, or none has been written.
  bool is_listed_ = false;           // Its folder has been synced.
  std::string packed_;
};

/// What a checkpoint records of a format's header, so that no rows are added under one that no longer fits them.
inline std::string header_setting(std::string_view header) {
  return '"' + std::string(header.substr(0, header.find_last_not_of("\r\n") + 1)) + '"';
}

}  // namespace millrace::detail
