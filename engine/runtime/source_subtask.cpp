#include <millrace/engine/runtime/source_subtask.hpp>

#include <algorithm>
#include <thread>

namespace millrace::detail {
namespace {

/// Longer turns would hold up the worker's other subtasks, and leave cores idle at the end of the input.
constexpr std::chrono::duration<double> kLongestTurn{0.002};

constexpr std::chrono::milliseconds kLongestWaitToFail{500};
constexpr std::chrono::milliseconds kSignalDelay{2};

/// A turn should nearly fill each consumer's batch, and seldom spill into a second one.
constexpr double kIdealLoad = 0.85;

}  // namespace

SourceSubtask::SourceSubtask(JobControl& job, Worker::Seat& seat, int index, TurnCounter& turns)
    : Subtask(job, seat, index),
      turns_(turns),
      member_(turns.join(seat.signal())),
      resumes_(job.cues().recovery != nullptr) {
  place().before_failing = [this] { await_earlier_turns(); };
}

/// Of several bad lines, users expect to hear of the first, whichever subtask happened to reach its own sooner.
void SourceSubtask::await_earlier_turns() {
  const Clock::time_point deadline = Clock::now() + kLongestWaitToFail;
  while (turns_.earlier_turns_running(member_) && !place().job.halted() && Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

bool SourceSubtask::may_read() {
  const bool is_running = cues().phase == Cues::Phase::running;
  const bool may = is_running && has_room() &&
                   (place().job.requested() != JobControl::Request::none || !head().is_ahead(kWholeInput));
  head().counters().has_work.store(!may, std::memory_order_relaxed);
  note_held_back(is_running && !may);
  return may;
}

Progress SourceSubtask::feed() {
  if (head().had_ended()) return finish(End::complete);
  if (place().interruption.stop_requested() || !place().interruption.stop_possible())
    place().interruption = place().job.interruption();
  const bool must_act = is_barrier_raised() || cues().suspending;
  const std::optional<Turn> turn = must_act || may_read() ? turns_.claim(member_) : std::nullopt;
  const End end = turn ? End::open : turns_.end();
  if (is_barrier_raised() && (turn || turns_.last_cut() > passed_barrier())) return turn ? cut() : pass_barrier();
  if (turn) return take_turn(*turn);
  return end == End::open ? Progress::idle : finish(end);
}

/// The first member to have the turn after a barrier is raised saves the input's position.
Progress SourceSubtask::cut() {
  if (turns_.last_cut() <= passed_barrier()) head().save_position(cues().draft);
  turns_.cut(cues().barrier);
  turns_.complete(member_);
  return pass_barrier();
}

void SourceSubtask::before_late_barrier() {
  if (member_ == 0) head().save_position(cues().draft);
}

Progress SourceSubtask::take_turn(Turn turn) {
  End end = requested_end();
  if (end != End::open && end != End::suspended && head().source().wind_down()) end = End::open;
  const bool resumes = std::exchange(resumes_, false);
  Source::Taken taken = end == End::open ? Source::Taken::some : Source::Taken::end;
  if (end == End::open && !resumes) taken = head().take(turn_records_);
  if (taken == Source::Taken::end) {
    if (end == End::open) end = own_end();
    if (end == End::cut_short) place().job.note_unread_input();
    turns_.finish(end);
    return finish(end);
  }
  turns_.release(taken == Source::Taken::some);
  if (taken == Source::Taken::nothing) {
    turns_.complete(member_);
    return Progress::idle;
  }

  const Clock::time_point start = Clock::now();
  begin_turn(turn);
  resumes ? head().resume() : head().emit();
  turns_.complete(member_);
  end_turn();
  flush();
  const Clock::duration elapsed = Clock::now() - start;
  pace(turn_records_, elapsed);
  resize_turns(elapsed);
  return Progress::worked;
}

/// An endless source that was waiting takes a request to stop for the end of its input. And Ctrl-C also ends whatever
/// feeds a pipe, which may show a moment before the request does.
End SourceSubtask::own_end() {
  if (!head().source().endless()) return End::complete;
  if (place().job.settings().stopped_by_signals && requested_end() == End::open)
    std::this_thread::sleep_for(kSignalDelay);
  return std::max(End::complete, requested_end());
}

End SourceSubtask::requested_end() {
  // In this order: a request that comes after a suspension has begun waits for the next deployment.
  const JobControl::Request request = place().job.requested();
  if (cues().suspending) return End::suspended;
  switch (request) {
    case JobControl::Request::drain:
      return End::complete;
    case JobControl::Request::stop:
      return head().source().endless() ? End::stopped : End::cut_short;
    case JobControl::Request::none:
      break;
  }
  return End::open;
}

/// Turns start at one record and follow what the last one cost, in time and in output. So large records, a costly
/// function and a flat_map that multiplies all get short turns, and stay parallel.
void SourceSubtask::resize_turns(Clock::duration elapsed) {
  const double by_time = std::max(0.5, kLongestTurn / (elapsed + Clock::duration(1)));
  const double by_output = kIdealLoad / std::max(load(), kIdealLoad / 2);
  const double records = turn_records_ * std::min({2.0, by_time, by_output}) + 0.5;
  turn_records_ = static_cast<Row>(std::clamp<double>(records, 1, place().job.settings().tuning.turn_records));
}

}  // namespace millrace::detail
