#pragma once

#include <millrace/engine/cluster/remote_turns.hpp>
#include <millrace/engine/subtasks/turn_subtask.hpp>

namespace millrace::detail {

/// A subtask of a source whose input is in another process.
class RemoteSourceSubtask final : public TurnSubtask {
 public:
  RemoteSourceSubtask(JobControl& job, Worker::Slot& slot, int index, const Peer& dispatcher)
      : TurnSubtask(job, slot, index), receiver_(dispatcher, slot.signal()) {}

 private:
  Progress feed() override;

  TurnReceiver receiver_;
};

}  // namespace millrace::detail
