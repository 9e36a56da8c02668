#pragma once

#include <millrace/engine/subtasks/subtask.hpp>

namespace millrace::detail {

/// A subtask whose first operator is a source, and which so works a turn at a time.
class TurnSubtask : public Subtask {
 public:
  using Subtask::Subtask;

 protected:
  /// Calls `emit` as that turn, which was asked for as `records`. Returns how many to ask for next.
  template <class Emit>
  Row run_turn(Turn turn, Row records, Emit emit) {
    const Clock::time_point start = Clock::now();
    begin_turn(turn);
    emit();
    end_turn();
    flush();
    const Clock::duration elapsed = Clock::now() - start;
    pace(records, elapsed);
    return next_size(records, elapsed);
  }

 private:
  Row next_size(Row records, Clock::duration elapsed);
};

}  // namespace millrace::detail
