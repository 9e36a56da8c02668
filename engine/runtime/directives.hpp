#pragma once

#include <millrace/engine/checkpoint/checkpoint.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace millrace::detail {

class Catalog;
class PendingCheckpoint;
class Recovery;

/// What a job's subtasks are told about checkpoints and rescaling. They only read it.
struct Directives {
  /// A job with no checkpoints is always running.
  enum class Phase : std::uint8_t {
    opening,  ///< Operators are opened and restored, and then wait for the rest.
    holding,  ///< They are started, but sources wait for the first checkpoint.
    running,  ///< A subtask that has finished stays, to take part in checkpoints.
    closing,  ///< The last checkpoint is complete.
  };

  std::atomic<Phase> phase{Phase::running};
  /// The number of the latest checkpoint or rescale to begin, here or before a restore. One is taken at a time. Only a
  /// checkpoint changes it while there are subtasks, so they take a change for a barrier.
  std::atomic<CheckpointNumber> barrier{0};
  std::atomic<CheckpointNumber> completed{0};  ///< The last checkpoint that this run has completed.
  std::shared_ptr<PendingCheckpoint> pending;  ///< Set before its barrier is raised.
  std::vector<CheckpointNumber> safe;          ///< By Step::id, for Operator::commit(). Set before `completed`.
  std::atomic<bool> takes_checkpoints{false};  ///< Whether they store state or not.
  std::atomic<bool> suspending{false};         ///< Sources are to end for a rescale, and operators to stay open.
  Catalog* catalog = nullptr;                  ///< If the job stores checkpoints.
  Recovery* recovery = nullptr;                ///< While subtasks open, if they have state to take over.
};

}  // namespace millrace::detail
