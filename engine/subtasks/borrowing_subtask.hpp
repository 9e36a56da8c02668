#pragma once

#include <millrace/engine/cluster/loans.hpp>
#include <millrace/engine/subtasks/turn_subtask.hpp>

namespace millrace::detail {

/// A subtask of a source whose input is in another process.
class BorrowingSubtask final : public TurnSubtask {
 public:
  BorrowingSubtask(JobControl& job, Worker::Seat& seat, int index, const Peer& lender)
      : TurnSubtask(job, seat, index), borrower_(lender, seat.signal()) {}

 private:
  Progress feed() override;

  Borrower borrower_;
};

}  // namespace millrace::detail
