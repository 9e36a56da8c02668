#pragma once

#include <millrace/engine/checkpoint/checkpoint_file.hpp>
#include <millrace/engine/cluster/network.hpp>
#include <millrace/engine/job/protocol.hpp>

#include <deque>

namespace millrace::detail {

/// The part of any rank but 0 in a job of several processes. It does as the leader says, and reports when its subtasks
/// have all got somewhere. Their state goes to the leader, which writes the checkpoint.
class Follower final : public Relay {
 public:
  /// All four must outlive it.
  Follower(JobDriver& job, Network& network, const CountedPlan& counted, const Graph& graph);

  /// How its owner starts a deployment from the job's directives, and ends one whose subtasks have left.
  struct Hooks {
    std::function<void()> deploy;
    std::function<void()> tear_down;
  };

  /// Follows on the calling thread, and returns the leader's word on how the job has ended.
  Ending follow(const Hooks& hooks);

 private:
  class SentBlocks;

  /// It counts itself, so that a rank with no subtask still gets through each stage.
  std::size_t members() const override { return 1; }
  void hear(Event event) override;
  void reached(Tally::Stage stage) override;
  void notify(const Notice& notice) { network_.send(0, Network::kControl, notice); }

  void receive(Mail& mail);
  Command next_command();
  void launch(const Launch& launch, const Hooks& hooks);
  void recover(const Resumption& resumption);
  void enter(Directives::Phase phase);
  void raise_barrier(const RaiseBarrier& barrier);
  void await_room_for_block();
  Readings own_readings() const;

  JobDriver& job_;
  Network& network_;
  const CountedPlan& counted_;
  std::size_t nodes_;
  std::optional<Catalog> catalog_;
  std::unique_ptr<CheckpointFile> source_;
  std::optional<Recovery> recovery_;
  Clock::time_point next_readings_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Command> commands_;
  int blocks_out_ = 0;
  Subscriber subscriber_;
};

}  // namespace millrace::detail
