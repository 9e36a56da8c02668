#include <millrace/engine/runtime/subtask.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr Seconds kHaltCheckInterval{0.001};
constexpr double kLongestStride = 4096;

/// Longer turns would hold up the worker's other subtasks, and leave cores idle at the end of the input.
constexpr Seconds kLongestTurn{0.002};

constexpr std::chrono::milliseconds kLongestWaitToFail{500};
constexpr std::chrono::milliseconds kSignalDelay{2};

/// A turn should nearly fill each consumer's batch, and seldom spill into a second one.
constexpr double kIdealLoad = 0.85;

}  // namespace

Subtask::Subtask(JobControl& job, Worker::Seat& seat, int index) : place_{job, seat, index} {
  place_.flush_routers = [this] { flush(); };
  seat.assign(*this);
  job.add_subtask();
}

OperatorInstance& Subtask::add_operator(const Plan& plan, NodeId id, JobCounters& counters) {
  return operators_.emplace_back(plan, id, place_, counters);
}

void Subtask::add_router(std::unique_ptr<Router> router, OperatorInstance& from, std::size_t port) {
  from.port(port).connect(*router);
  exits_.push_back({std::move(router), &from});
}

Progress Subtask::step() noexcept {
  try {
    if (!std::exchange(opened_, true)) {
      std::for_each(operators_.rbegin(), operators_.rend(), [](OperatorInstance& instance) { instance.open(); });
    }
    if (!place_.job.halted().load(std::memory_order_relaxed)) {
      wake_operators();
      if (const Progress progress = feed(); progress != Progress::finished) {
        pass_receipts_on();
        return progress;
      }
    }
  } catch (const Halted&) {  // NOLINT(bugprone-empty-catch): the job knows why
  } catch (...) {
    place_.job.fail(std::current_exception());
  }
  Publications publications;
  for (OperatorInstance& instance : operators_) instance.close(publications);
  place_.job.subtask_ended(end_, std::move(publications));
  return Progress::finished;
}

void Subtask::wake_operators() {
  const bool due = place_.wake_time != kNever && Clock::now() >= place_.wake_time;
  if (!due && !place_.woken.load(std::memory_order_relaxed)) return;
  place_.woken.exchange(false, std::memory_order_acquire);
  if (due) place_.wake_time = kNever;
  for (OperatorInstance& instance : operators_) instance.wake();
  send_everything();
}

/// Those that arrived together go on as one, or each stage would multiply them by its parallelism.
void Subtask::pass_receipts_on() {
  if (place_.receipts.empty()) return;
  const Receipt bundle = std::make_shared<std::vector<Receipt>>(place_.receipts);
  for (OperatorInstance& instance : operators_) instance.flush(bundle);
  for (const Exit& exit : exits_) exit.router->send_receipt(bundle);
  place_.receipts.clear();  // Not sooner: after a failure, the job must have halted before they go.
}

bool Subtask::has_room() {
  return std::ranges::all_of(exits_, [](const Exit& exit) { return exit.router->has_room(); });
}

void Subtask::begin_turn(Turn turn) {
  for (const Exit& exit : exits_) exit.router->begin_turn(turn);
}

void Subtask::send_everything() {
  for (OperatorInstance& instance : operators_) instance.end_turn();
  flush();
}

void Subtask::end_turn() {
  for (OperatorInstance& instance : operators_) instance.end_turn();
  for (const Exit& exit : exits_) exit.router->end_turn();
}

void Subtask::flush() {
  for (const Exit& exit : exits_) exit.router->flush();
}

double Subtask::load() const {
  double heaviest = 0;
  for (const Exit& exit : exits_) heaviest = std::max(heaviest, exit.router->load());
  return heaviest;
}

void Subtask::pace(std::uint64_t records, Clock::duration elapsed) {
  if (records == 0) return;
  const double stride = static_cast<double>(records) * (kHaltCheckInterval / (elapsed + Clock::duration(1)));
  place_.stride = static_cast<Row>(std::clamp(stride, 1.0, kLongestStride));
}

Progress Subtask::finish(End end) {
  for (OperatorInstance& instance : operators_) {
    instance.end_turn();
    end_ = std::max(end_, instance.finish(end));
  }
  for (const Exit& exit : exits_) exit.router->close(exit.from->end());
  return Progress::finished;
}

GateSubtask::GateSubtask(JobControl& job, Worker::Seat& seat, int index, const RecordType& type)
    : Subtask(job, seat, index), only_ticks_(type, 1, {}) {
  place().has_input = [this] { return gate_.peek() != nullptr; };
}

bool GateSubtask::pass_on_ended_inputs() {
  only_ticks_.clear();
  gate_.note_ended_inputs(only_ticks_.ticks);
  if (only_ticks_.empty()) return false;
  head().accept(only_ticks_);
  return true;
}

void GateSubtask::read(Parcel& parcel) {
  if (parcel.receipt) {
    place().receipts.push_back(parcel.receipt);
    return gate_.give_back(parcel);
  }
  begin_turn(parcel.turn);
  gate_.merge_watermarks(parcel);
  head().accept(parcel.batch);
  const bool ends_turn = parcel.ends_turn;
  gate_.give_back(parcel);
  if (ends_turn) end_turn();
}

Progress GateSubtask::feed() {
  Parcel* parcel = gate_.peek();
  if (parcel == nullptr) {
    const End end = gate_.end();
    if (end != End::open) return finish(end);
    if (pass_on_ended_inputs()) send_everything();
    return Progress::idle;
  }
  if (!has_room()) return Progress::idle;

  const Clock::time_point start = Clock::now();
  std::uint64_t records = 0;
  // Enough to catch up with the producers, and no more: the worker has other subtasks.
  std::size_t parcels_left = 2 * gate_.channels();
  do {
    records += parcel->batch.size();
    read(*parcel);
    parcel = --parcels_left > 0 && has_room() ? gate_.peek() : nullptr;
  } while (parcel != nullptr);
  pass_on_ended_inputs();
  send_everything();
  pace(records, Clock::now() - start);
  return Progress::worked;
}

SourceSubtask::SourceSubtask(JobControl& job, Worker::Seat& seat, int index, TurnCounter& turns)
    : Subtask(job, seat, index), turns_(turns), member_(turns.join(seat.signal())) {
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
  const bool may =
      has_room() && (place().job.requested() != JobControl::Request::none || !head().is_ahead(kWholeInput));
  head().counters().busy.store(!may, std::memory_order_relaxed);
  return may;
}

Progress SourceSubtask::feed() {
  const std::optional<Turn> turn = may_read() ? turns_.claim(member_) : std::nullopt;
  if (!turn) {
    const End end = turns_.end();
    return end == End::open ? Progress::idle : finish(end);
  }

  End end = requested_end();
  if (end != End::open && head().source().wind_down()) end = End::open;
  const Source::Taken taken = end == End::open ? head().take(turn_records_) : Source::Taken::end;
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
  begin_turn(*turn);
  head().emit();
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
  switch (place().job.requested()) {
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
