#pragma once

#include <millrace/engine/graph/plan.hpp>
#include <millrace/engine/runtime/job_control.hpp>

#include <set>

namespace millrace::detail {

class CheckpointStorage;

/// How often the job must take a checkpoint, if at all. Its sources must have been prepared.
///
/// A job that stores no state still takes them if a source commits its position, or if a transactional sink cannot wait
/// for the end of the input.
std::optional<Clock::duration> checkpoint_interval(const Plan& plan, const JobSettings& settings);

/// Takes a job's checkpoints, and so decides when anything is committed: it raises a barrier, waits until every subtask
/// has prepared and saved, has the state stored, and tells the subtasks to commit.
///
/// Threads: one at a time, and none of the job's workers.
class CheckpointCoordinator {
 public:
  /// `storage` is null if the job stores no state. It and `job` must outlive the coordinator.
  CheckpointCoordinator(JobDriver& job, CheckpointStorage* storage, Clock::duration interval);

  Clock::duration interval() const { return interval_; }

  /// Returns whether the checkpoint is complete. If not, the job has halted.
  bool take(const Plan& plan, bool is_last = false);

 private:
  bool await_subtasks(const Plan& plan, const PendingCheckpoint& pending);
  std::vector<CheckpointNumber> safe_to_commit(const Plan& plan, const PendingCheckpoint& pending);
  void warn_of_held_commits(const Step& source, const Step& holder);

  JobDriver& job_;
  CheckpointStorage* storage_;
  Clock::duration interval_;
  std::set<NodeId> warned_sources_;
};

}  // namespace millrace::detail
