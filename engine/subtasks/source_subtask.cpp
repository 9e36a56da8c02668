#include <millrace/engine/subtasks/source_subtask.hpp>

#include <millrace/engine/io/interrupts.hpp>

#include <algorithm>
#include <thread>

namespace millrace::detail {
namespace {

constexpr std::chrono::milliseconds kLongestWaitToFail{500};

}  // namespace

SourceSubtask::SourceSubtask(JobControl& job, Worker::Slot& slot, int index, TurnCounter& turns,
                             TurnDispatcher* dispatcher)
    : TurnSubtask(job, slot, index),
      turns_(turns),
      dispatcher_(dispatcher),
      member_(turns.join(slot.signal())),
      resumes_(job.directives().recovery != nullptr) {
  place().before_failing = [this] { await_earlier_turns(); };
  if (dispatcher != nullptr) dispatcher->add_local_subtask(slot.signal());
}

/// Of several bad lines, users expect to hear of the first, whichever subtask happened to reach its own sooner.
void SourceSubtask::await_earlier_turns() {
  const Clock::time_point deadline = Clock::now() + kLongestWaitToFail;
  while (turns_.earlier_turns_running(member_) && !place().job.halted() && Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

bool SourceSubtask::may_read(bool for_another) {
  const bool is_running = directives().phase == Directives::Phase::running;
  const bool may = is_running && (for_another || has_room()) &&
                   (place().job.requested() != JobControl::Request::none || !head().event_time().is_ahead(kWholeInput));
  head().counters().has_work.store(!may, std::memory_order_relaxed);
  note_held_back(is_running && !may);
  return may;
}

Progress SourceSubtask::feed() {
  if (head().had_ended()) return finish(End::complete);
  if (place().interruption.stop_requested() || !place().interruption.stop_possible())
    place().interruption = place().job.interruption();
  if (is_commit_due()) return Progress::worked;  // It would have to wait for the input.
  const auto request = [this] {
    return dispatcher_ != nullptr && !resumes_ ? dispatcher_->next_request() : std::nullopt;
  };
  const bool must_act = is_barrier_raised() || directives().suspending;
  const std::optional<Turn> turn = must_act || may_read(request().has_value()) ? turns_.claim(member_) : std::nullopt;
  const End end = turn ? End::open : turns_.end();
  if (is_barrier_raised() && (turn || turns_.last_cut() > passed_barrier())) return turn ? cut() : pass_barrier();
  if (turn) return take_turn(*turn, request());
  return end == End::open ? Progress::idle : finish(end);
}

/// The first member to have the turn after a barrier is raised saves the input's position.
Progress SourceSubtask::cut() {
  if (turns_.last_cut() <= passed_barrier()) {
    head().save_position(directives().pending);
    if (dispatcher_ != nullptr) dispatcher_->tell_all({.is_barrier = true});
  }
  turns_.cut(directives().barrier);
  turns_.complete(member_);
  return pass_barrier();
}

void SourceSubtask::before_late_barrier() {
  if (member_ == 0) head().save_position(directives().pending);
}

Progress SourceSubtask::take_turn(Turn turn, const std::optional<TurnDispatcher::Request>& request) {
  End end = requested_end();
  if (end != End::open && end != End::suspended && head().source().wind_down()) end = End::open;
  if (end != End::open) return end_input(end);
  const bool resumes = std::exchange(resumes_, false);
  const Source::Taken taken = resumes ? Source::Taken::some : head().take(request ? request->records : turn_records_);
  if (taken == Source::Taken::end) return end_input(own_end());
  const bool has_turn = taken == Source::Taken::some;
  if (has_turn && request)
    dispatcher_->dispatch(turn, [&](Encoder& out) { head().source().export_turn(out, request->receiver); });
  turns_.release(has_turn);
  if (!has_turn || request) {
    turns_.complete(member_);
    return has_turn ? Progress::worked : Progress::idle;
  }
  turn_records_ = run_turn(turn, turn_records_, [&] {
    if (resumes) {
      head().resume();
    } else {
      head().emit();
    }
    turns_.complete(member_);
  });
  return Progress::worked;
}

Progress SourceSubtask::end_input(End end) {
  if (end == End::cut_short) place().job.report({.unread_input = true});
  if (dispatcher_ != nullptr) dispatcher_->tell_all({.end = end});
  turns_.finish(end);
  return finish(end);
}

/// An endless source that was waiting takes a request to stop for the end of its input. And Ctrl-C may end its feeder
/// before that request is made, which a pipe has allowed for already.
End SourceSubtask::own_end() {
  if (!head().source().endless()) return End::complete;
  if (!head().source().is_pipe() && requested_end() == End::open) Interrupts::await_answers();
  return std::max(End::complete, requested_end());
}

End SourceSubtask::requested_end() {
  // In this order: a request that comes after a suspension has begun waits for the next deployment.
  const JobControl::Request request = place().job.requested();
  if (directives().suspending) return End::suspended;
  switch (request) {
    case JobControl::Request::drain:
      return End::complete;
    case JobControl::Request::stop:
      if (head().source().is_pipe()) return End::broken_off;
      return head().source().endless() ? End::stopped : End::cut_short;
    case JobControl::Request::none:
      break;
  }
  return End::open;
}

}  // namespace millrace::detail
