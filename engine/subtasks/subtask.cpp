#include <millrace/engine/subtasks/subtask.hpp>

#include <millrace/engine/base/scope_exit.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr Seconds kHaltCheckInterval{0.001};
constexpr double kLongestStride = 4096;

}  // namespace

Subtask::Subtask(JobControl& job, Worker::Slot& slot, int index)
    : place_{job, slot, index}, passed_barrier_(job.directives().barrier), committed_(job.directives().completed) {
  place_.flush_routers = [this] { flush(); };
  slot.assign(*this);
}

void Subtask::add_operator(OperatorInstance& instance) {
  if (operators_.empty()) place_.counters = &instance.counters();
  operators_.push_back(&instance);
}

void Subtask::add_router(std::unique_ptr<Router> router, OperatorInstance& from, std::size_t port) {
  from.port(port).connect(*router);
  exits_.push_back({std::move(router), &from});
}

Progress Subtask::step() noexcept {
  try {
    if (!std::exchange(opened_, true)) open();
    if (!place_.job.halted().load(std::memory_order_relaxed)) {
      if (const Progress progress = work(); progress != Progress::finished) return progress;
    }
  } catch (const Halted&) {  // NOLINT(bugprone-empty-catch): the job knows why
  } catch (...) {
    place_.job.fail(std::current_exception());
  }
  leave();
  return Progress::finished;
}

void Subtask::open() {
  place_.counters->queue_fill.set([this] { return queue_fill(); });
  const ScopeExit finally([this] { place_.job.count(&Tally::opened); });
  note_held_back(false);
  place_.woken = directives().recovery != nullptr;  // Timers may be waiting.
  std::for_each(operators_.rbegin(), operators_.rend(), std::mem_fn(&OperatorInstance::open));
}

Progress Subtask::work() {
  if (directives().phase == Directives::Phase::opening) return Progress::idle;
  if (!std::exchange(started_, true)) {
    std::for_each(operators_.rbegin(), operators_.rend(), std::mem_fn(&OperatorInstance::start));
    flush();
  }
  commit();
  if (end_ != End::open) return linger();
  wake_operators();
  if (place_.is_saving) return feed_and_save();
  const Progress progress = feed();
  keep_saving();  // It may have passed a barrier.
  return progress;
}

/// Saving gets at least as much time as feeding, which for a quiet source is mostly a wait.
Progress Subtask::feed_and_save() {
  const Clock::time_point start = Clock::now();
  if (feed() == Progress::finished) return Progress::finished;
  const Clock::time_point fed = Clock::now();
  while (keep_saving() && Clock::now() - fed < fed - start) {
  }
  return Progress::worked;
}

/// A subtask that has finished still has state to save, and output to commit.
Progress Subtask::linger() {
  if (is_barrier_raised()) {
    before_late_barrier();
    save();
  }
  if (keep_saving()) return Progress::worked;
  if (directives().phase != Directives::Phase::closing && !directives().suspending) return Progress::idle;
  commit();
  return Progress::finished;
}

void Subtask::leave() {
  const bool is_suspended = end_ == End::suspended || (directives().suspending && directives().takes_checkpoints);
  Publications publications;
  for (OperatorInstance* instance : operators_) {
    if (!is_suspended || place_.job.halted()) instance->close(publications);
  }
  place_.stopwatch.charge(nullptr);
  place_.counters->queue_fill.set(nullptr);
  place_.job.report({}, std::move(publications));
  place_.job.count(&Tally::left);
}

Progress Subtask::pass_barrier() {
  send_everything();
  save();
  for (const Exit& exit : exits_) exit.router->send_barrier();
  return Progress::worked;
}

void Subtask::save() {
  commit();
  passed_barrier_ = directives().barrier;
  place_.is_saving = true;
  for (OperatorInstance* instance : operators_) instance->save(directives().pending);
}

bool Subtask::keep_saving() {
  if (!place_.is_saving) return false;
  place_.is_saving = std::ranges::any_of(operators_, &OperatorInstance::keep_saving);
  if (!place_.is_saving) place_.job.count(&Tally::saved);
  return place_.is_saving;
}

void Subtask::commit() {
  const std::uint64_t completed = directives().completed;
  if (std::exchange(committed_, completed) == completed) return;
  for (OperatorInstance* instance : operators_) instance->commit();
}

void Subtask::wake_operators() {
  const bool due = place_.wake_time != kNever && Clock::now() >= place_.wake_time;
  if (!due && !place_.woken.load(std::memory_order_relaxed)) return;
  place_.woken.exchange(false, std::memory_order_acquire);
  if (due) place_.wake_time = kNever;
  for (OperatorInstance* instance : operators_) instance->wake();
  send_everything();
}

bool Subtask::has_room() {
  return std::ranges::all_of(exits_, [](const Exit& exit) { return exit.router->has_room(); });
}

void Subtask::note_held_back(bool is_held_back) {
  place_.stopwatch.charge(is_held_back ? &place_.counters->held_back : &place_.counters->idle);
}

void Subtask::begin_turn(Turn turn) {
  for (const Exit& exit : exits_) exit.router->begin_turn(turn);
}

void Subtask::send_everything() {
  for (OperatorInstance* instance : operators_) instance->end_turn();
  flush();
}

void Subtask::end_turn() {
  for (OperatorInstance* instance : operators_) instance->end_turn();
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
  note_held_back(false);
  while (keep_saving()) {
  }
  commit();
  for (OperatorInstance* instance : operators_) {
    instance->end_turn();
    end_ = std::max(end_, instance->finish(end));
  }
  for (const Exit& exit : exits_) exit.router->close(exit.from->end());
  if (end_ == End::suspended) return Progress::finished;
  place_.job.report({end_});
  place_.job.count(&Tally::finished);
  return directives().takes_checkpoints ? Progress::worked : Progress::finished;
}

}  // namespace millrace::detail
