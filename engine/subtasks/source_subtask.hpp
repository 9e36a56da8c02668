#pragma once

#include <millrace/engine/cluster/remote_turns.hpp>
#include <millrace/engine/subtasks/turn_counter.hpp>
#include <millrace/engine/subtasks/turn_subtask.hpp>

namespace millrace::detail {

/// A subtask of a source whose input is in this process.
class SourceSubtask final : public TurnSubtask {
 public:
  /// `dispatcher` is null unless the source has subtasks in other processes.
  SourceSubtask(JobControl& job, Worker::Slot& slot, int index, TurnCounter& turns, TurnDispatcher* dispatcher);

 private:
  Progress feed() override;
  void before_late_barrier() override;
  Progress cut();
  Progress take_turn(Turn turn, const std::optional<TurnDispatcher::Request>& request);
  Progress end_input(End end);
  void await_earlier_turns();
  bool may_read(bool for_another);
  End own_end();
  End requested_end();

  TurnCounter& turns_;
  TurnDispatcher* dispatcher_;
  std::size_t member_;
  Row turn_records_ = 1;
  bool resumes_;  // Its first turn has no records, and tells those downstream what time it is.
};

}  // namespace millrace::detail
