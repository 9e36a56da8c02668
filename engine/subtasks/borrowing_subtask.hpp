#pragma once

#include <millrace/engine/cluster/remote_turns.hpp>
#include <millrace/engine/subtasks/turn_subtask.hpp>

namespace millrace::detail {

/// A subtask of a source whose input is in another process.
class BorrowingSubtask final : public TurnSubtask {
 public:
  BorrowingSubtask(JobControl& job, Worker::Slot& slot, int index, const Peer& lender)
      : TurnSubtask(job, slot, index), borrower_(lender, slot.signal()) {}

 private:
  Progress feed() override;

  Borrower borrower_;
};

}  // namespace millrace::detail
