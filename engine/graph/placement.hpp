#pragma once

#include <cstddef>
#include <string>

namespace millrace::detail {

/// Which process runs which subtask. They are dealt out in turn, so an operator with one instance is on rank 0.
struct Placement {
  int rank_of(std::size_t subtask) const { return static_cast<int>(subtask % static_cast<std::size_t>(ranks)); }
  bool is_here(std::size_t subtask) const { return rank_of(subtask) == rank; }

  /// Such as `rank 2: `, to start an error with. Empty if the job has one process.
  std::string error_prefix() const { return ranks > 1 ? "rank " + std::to_string(rank) + ": " : ""; }

  int rank = 0;
  int ranks = 1;
};

}  // namespace millrace::detail
