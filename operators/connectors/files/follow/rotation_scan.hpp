#pragma once

#include <millrace/operators/connectors/files/follow/followed_file.hpp>

#include <map>

namespace millrace::detail {

/// By log, and in each the oldest first.
using FollowedFiles = std::vector<std::unique_ptr<FollowedFile>>;

/// Works out, from one listing, what has become of each file that is being followed, which files are new, and whether
/// any lines have been lost. It moves no file until apply(), since a rotation may be under way as it looks.
class RotationScan {
 public:
  /// What the follower knows beside its files.
  struct Circumstances {
    bool is_first;     ///< Rotated files that are found now are older than the job.
    FileTime started;  ///< When the job first ran.
    bool looked_recently;
  };

  /// Throws Error if a file cannot be read, which may be only because it is being moved or packed.
  RotationScan(const FollowedFiles& files, std::vector<ListedFile> listing, Circumstances circumstances);

  /// A message for each place where lines may have been lost.
  const std::vector<std::string>& gaps() const { return gaps_; }

  /// Whether some log has been rotated or has begun. If so, the findings hold only if agrees_with() a listing made
  /// afterwards.
  bool has_changes() const { return !changed_logs_.empty(); }
  bool agrees_with(const std::vector<ListedFile>& later) const;

  void apply(FollowedFiles& files, const TextRules& rules) &&;

 private:
  struct Entry {
    ListedFile listed;
    std::optional<std::string> head{};
    FollowedFile* owner = nullptr;
    std::optional<FollowedFile::Found> found{};
    bool is_unfinished_copy = false;
    bool is_new = false;
    bool is_passed_over = false;
    bool is_stray = false;  // Its name does not show that it is of this log.
  };

  struct Log {
    std::vector<Entry> entries;
    std::vector<FollowedFile*> files;     // The log's files before this scan.
    std::vector<FollowedFile*> unlisted;  // Those of them that no entry holds.
    bool was_emptied = false;
  };

  using Stamps = std::vector<std::pair<std::string, FileStamp>>;

  static const std::string& head(Entry& entry);
  static void spot_unfinished_copies(Log& log, const std::multimap<std::uint64_t, FollowedFile*>& by_inode);
  void match_by_inode(const FollowedFiles& files);
  void match_by_content(const std::string& name, Log& log);
  bool match_stray(const std::string& name, Log& log, FollowedFile& file);
  const Stamps& stamps_in(const std::string& folder);
  void adopt(const std::string& name, Log& log);
  void look_for_gaps(const std::string& name, const Log& log);
  void look_for_missing_numbers(const Log& log);

  Circumstances circumstances_;
  std::map<std::string, Log> logs_;
  std::set<std::string> changed_logs_;
  std::map<std::string, Stamps> folders_;
  std::vector<std::string> gaps_;
};

}  // namespace millrace::detail
