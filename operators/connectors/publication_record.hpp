#pragma once

#include <millrace/engine/runtime/settings.hpp>

#include <string>
#include <vector>

namespace millrace::detail {

/// How far a series of rolled files has been published. Readers move those files away, so only this tells one that has
/// been taken from one that has been lost. It is the name of an empty file in the checkpoint folder, if there is one.
class PublicationRecord {
 public:
  /// `series` tells it from the job's other series.
  PublicationRecord(const JobSettings& settings, const std::string& series);

  /// 0 if there is no record.
  std::uint64_t highest() const;
  void set(std::uint64_t highest);

  /// For the end of a message: how users can say that a file was published after all.
  std::string way_to_add(std::uint64_t number) const;

 private:
  std::vector<std::uint64_t> numbers() const;
  std::string path_of(std::uint64_t number) const;

  FileSystem& files_;
  std::string folder_;
  std::string prefix_;
};

}  // namespace millrace::detail
