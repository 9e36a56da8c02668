#pragma once

#include <millrace/engine/runtime/settings.hpp>

#include <set>
#include <string>

namespace millrace::detail {

/// The number in each name in `folder` that consists of `prefix`, a number and `suffix`.
std::set<std::uint64_t> numbers_in_names(FileSystem& files, const std::string& folder, std::string_view prefix,
                                         std::string_view suffix);

/// Records the number of the last output, such as a rolled file, that a sink has published. Readers may remove
/// published output, so a restore needs this to tell that from lost output. The number is kept in the name of an empty
/// file in the checkpoint folder. A job with no folder keeps no record.
class PublicationRecord {
 public:
  /// `kind` starts the file's name, and `output` tells it from the job's others of that kind.
  PublicationRecord(const JobSettings& settings, std::string_view kind, const std::string& output);

  /// 0 if there is no record.
  std::uint64_t highest() const;
  void set(std::uint64_t highest);

  /// For the end of a message: how users can say that a file was published after all.
  std::string way_to_add(std::uint64_t number) const;

 private:
  std::string path_of(std::uint64_t number) const;

  std::shared_ptr<FileSystem> files_;
  std::string folder_;
  std::string prefix_;
};

}  // namespace millrace::detail
