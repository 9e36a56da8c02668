#include <millrace/engine/subtasks/gate_subtask.hpp>

namespace millrace::detail {

GateSubtask::GateSubtask(JobControl& job, Worker::Slot& slot, int index, const RecordType& type)
    : Subtask(job, slot, index), only_ticks_(type, 1, {}) {
  place().has_input = [this] { return gate_.peek() != nullptr; };
}

/// Time moves on when an input has ended, or an idle one has had its grace period.
bool GateSubtask::pass_on_silent_inputs() {
  only_ticks_.clear();
  gate_.note_ended_inputs(only_ticks_.ticks);
  if (gate_.watermarks().is_in_grace()) {
    const std::optional<Millis> next = gate_.watermarks().follow_clock(head().processing_time(), 0, only_ticks_.ticks);
    if (next) head().wake_at_processing_time(*next);
  }
  if (only_ticks_.empty()) return false;
  head().accept(only_ticks_);
  return true;
}

void GateSubtask::read(Parcel& parcel) {
  begin_turn(parcel.turn);
  gate_.merge_watermarks(parcel);
  head().accept(parcel.batch);
  const bool ends_turn = parcel.ends_turn;
  gate_.give_back(parcel);
  if (ends_turn) end_turn();
}

Progress GateSubtask::feed() {
  Parcel* parcel = gate_.peek();
  // A barrier from another rank can arrive ahead of the news of its checkpoint.
  if (is_barrier_raised() && gate_.pass_barrier()) return pass_barrier();
  const bool is_held_back = parcel != nullptr && !has_room();
  note_held_back(is_held_back);
  if (is_held_back) return Progress::idle;
  if (parcel == nullptr) {
    const End end = gate_.end();
    if (end != End::open) return finish(end);
    if (pass_on_silent_inputs()) send_everything();
    return Progress::idle;
  }

  const Clock::time_point start = Clock::now();
  std::uint64_t records = 0;
  // Enough to catch up with the producers, and no more: the worker has other subtasks.
  std::size_t parcels_left = 2 * gate_.channels();
  do {
    records += parcel->batch.size();
    read(*parcel);
    parcel = --parcels_left > 0 && has_room() ? gate_.peek() : nullptr;
  } while (parcel != nullptr);
  pass_on_silent_inputs();
  send_everything();
  pace(records, Clock::now() - start);
  return Progress::worked;
}

}  // namespace millrace::detail
