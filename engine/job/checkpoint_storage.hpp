#pragma once

#include <millrace/engine/checkpoint/folder.hpp>
#include <millrace/engine/checkpoint/recovery.hpp>
#include <millrace/engine/runtime/job_control.hpp>

namespace millrace::detail {

/// Finds the checkpoint that a job starts from, and stores the next ones.
///
/// Threads: one at a time, and none of the job's workers. Any may call metrics().
class CheckpointStorage {
 public:
  /// Takes the folder. Throws Error if that is in use, or the job cannot be saved. All three must outlive it.
  CheckpointStorage(const Graph& graph, const Plan& plan, JobDriver& job);

  /// Before a deployment is made: puts the state that it starts from in the job's directives. Throws Error.
  void recover();

  /// What recover() has chosen, unless the job starts afresh.
  const std::optional<Resumption>& resumption() const { return resumption_; }

  /// Once every operator is open. Throws Error if some state has found no taker. Returns whether the job must take a
  /// checkpoint before it reads a record, so that a restart has one to go back to.
  bool accept_recovery();

  /// The job has started, and has a checkpoint to go back to. A restart now ignores restore_from().
  void note_running();

  /// A discard_state() is not applied to a checkpoint that was taken under it. Returns whether that was the cause of
  /// this refusal, in which case it will be applied next time.
  bool reconsider(const std::exception_ptr& refusal);

  /// The two ends of a checkpoint. Each throws Error.
  std::shared_ptr<PendingCheckpoint> begin(Checkpoint checkpoint);
  void complete(PendingCheckpoint& pending);

  /// Copies the latest checkpoint. Throws Error.
  void keep_latest(const std::string& path) const;

  /// The job has published its output, or has failed to. Gives the folder up.
  void conclude();

  bool had_finished() const { return metrics().had_finished; }
  CheckpointMetrics metrics() const;

 private:
  /// Opens the checkpoint to start from, if any. Returns whether it is the folder's newest.
  bool choose_source();
  void allow_fallback() const;
  void store(PendingCheckpoint& pending, CheckpointFile& file);

  JobDriver& job_;
  const CheckpointOptions& options_;
  FileSystem& files_;
  Catalog catalog_;
  std::optional<CheckpointFolder> folder_;
  std::unique_ptr<CheckpointFile> source_;
  std::optional<Recovery> recovery_;
  std::optional<Resumption> resumption_;
  std::vector<std::string> discard_again_;
  Origin origin_;
  bool has_run_ = false;
  bool needs_first_checkpoint_ = true;
  std::string transactional_sink_;  // The name of one, if the job has any.
  std::shared_ptr<CheckpointFile> file_;
  Clock::time_point file_begun_at_;
  std::shared_ptr<const CheckpointFile> latest_;
  mutable std::mutex mutex_;
  CheckpointMetrics metrics_;
  Clock::time_point latest_began_;
};

}  // namespace millrace::detail
