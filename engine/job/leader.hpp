#pragma once

#include <millrace/engine/checkpoint/pending_checkpoint.hpp>
#include <millrace/engine/cluster/network.hpp>
#include <millrace/engine/job/protocol.hpp>

namespace millrace::detail {

/// Rank 0's part in a job of several processes. It passes the job's directives on, and counts each other rank as one
/// more subtask. So the rest of the engine runs the job as if it were all here.
///
/// Threads: any.
class Leader final : public Relay {
 public:
  /// All three must outlive it.
  Leader(JobDriver& job, Network& network, const CountedPlan& counted);

  /// Has the other ranks deploy. Call it once this rank's own deployment is made.
  void launch(const std::optional<Resumption>& resumption);

  /// Drops further mail from this deployment. Call it once every subtask of every rank has left.
  void forget_deployment();

  /// Tells the other ranks how the job has ended, and waits until they have heard.
  void conclude(const CheckpointMetrics& checkpoints);

  /// The latest counters of every rank's subtasks.
  Readings read() const;

 private:
  std::size_t members() const override { return static_cast<std::size_t>(network_.placement().ranks - 1); }
  void hear(Event event) override;
  void command(const Command& command) { network_.send_to_others(Network::kControl, command); }

  void receive(Mail& mail);
  void store_block(int rank, std::string_view bytes);
  void add_saved(int rank, Saved saved);
  void note_readings(int rank, Readings readings);

  JobDriver& job_;
  Network& network_;
  const CountedPlan& counted_;
  mutable std::mutex mutex_;
  Readings remote_;
  std::shared_ptr<PendingCheckpoint> pending_;
  std::map<int, std::vector<Block>> stored_;  // By rank, for that checkpoint.
  std::optional<Subscriber> subscriber_;
};

}  // namespace millrace::detail
