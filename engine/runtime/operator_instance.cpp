#include <millrace/engine/runtime/operator_instance.hpp>

#include <millrace/engine/base/dead_letter.hpp>
#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/scope_exit.hpp>
#include <millrace/engine/checkpoint/pending_checkpoint.hpp>
#include <millrace/engine/runtime/manual_clock.hpp>

#include <algorithm>
#include <mutex>

namespace millrace::detail {
namespace {

/// Small enough that a batch is still in the first-level cache when the next operator reads it.
constexpr std::size_t kChainBatchBytes = 16 << 10;

Row chain_batch_records(const RecordType& type, const Tuning& tuning) {
  return static_cast<Row>(std::clamp<std::size_t>(kChainBatchBytes / type.size, 1, tuning.batch_records));
}

class PassThrough final : public Operator {
 public:
  explicit PassThrough(Outlet& out) : out_(out) {}
  void process(Batch& batch) override { out_.pass(batch); }

 private:
  Outlet& out_;
};

class Spent final : public Source {
 public:
  Taken take(Row /*records*/) override { return Taken::end; }
  void emit() override {}
};

}  // namespace

std::function<bool()> own_thread_test(const JobSettings& job) {
  return [job = static_cast<const void*>(&job)] { return Worker::current_job() == job; };
}

/// Wakes an instance's subtask. Other threads may keep it while a rescale moves the instance, or after it has gone.
class OperatorInstance::Alarm {
 public:
  void move_to(SubtaskPlace* place) {
    const std::scoped_lock lock(mutex_);
    place_ = place;
  }

  void ring() {
    const std::scoped_lock lock(mutex_);
    if (place_ == nullptr) return;
    place_->woken.store(true, std::memory_order_release);
    place_->slot.signal().notify();
  }

 private:
  std::mutex mutex_;
  SubtaskPlace* place_ = nullptr;
};

OperatorInstance::OperatorInstance(const Step& step, JobControl& job, bool is_spent)
    : job_(job),
      name_(step.node.name),
      step_(&step),
      alarm_(std::make_shared<Alarm>()),
      is_spent_(is_spent),
      logger_(job.logger()),
      cursor_(job.halted(), [this] { flush_outlets(); }) {
  for (const Port& port : step.node.ports)
    outlets_.emplace_back(*port.type, chain_batch_records(*port.type, job.settings().tuning), cursor_);
}

OperatorInstance::~OperatorInstance() { alarm_->move_to(nullptr); }

void OperatorInstance::attach(const Plan& plan, NodeId id, SubtaskPlace& place, JobCounters& counters) {
  const Step& step = plan.steps[id];
  const auto index = static_cast<std::size_t>(place.index);
  step_ = &step;
  place_ = &place;
  counters_ = &counters[id][index];
  counters_->watermark.set(kStartOfTime);
  counters_->flow.set(Flow::active);
  counters_->user.show(trouble_);
  shows_input_time_ = step.follows_time() && !step.node.time.assigns;
  logger_ = job_.logger().named(fmt::format("{} {}/{}", name_, index + 1, step.parallelism));
  site_.emplace(FaultSite{.subtask = place, .step = step, .source = dynamic_cast<Source*>(operator_.get())});
  alarm_->move_to(&place);
  cursor_.pace_by(place.stride);
  upstream_ = nullptr;
  hasher_.reset();
  had_ended_ = std::exchange(end_, End::open) == End::complete;

  const NodeId origin = step.origin.value_or(id);
  event_time_.emplace(step, place, EventTimeContext::Origin{origin, plan.steps[origin], counters[origin]});
  stop_.attach(place);

  const bool timed = step.timing != Timing::none && step.output_needs.time;
  const ColumnSet columns{step.keeps_hashes, timed, timed && step.mixes_inputs && step.output_needs.own_watermarks};
  for (std::size_t port = 0; port < outlets_.size(); ++port) {
    const bool dead_letters = port > 0 && port == step.node.dead_letter_port;
    outlets_[port].set_up({columns, step.output_needs.time && !step.node.ends_event_time(),
                           dead_letters ? &counters_->malformed : &counters_->records_out, counters_,
                           step.node.time.assigns && port == 0});
  }
}

void OperatorInstance::chain_to(OperatorInstance& upstream, std::size_t port) {
  upstream.port(port).connect(*this);
  upstream_ = &upstream;
  site_->upstream = &upstream.site();
  site_->upstream_outlet = &upstream.port(port);
  if (const KeyHasherFactory& make_hasher = step_->links.front().edge.make_hasher) hasher_ = make_hasher();
}

template <class Work>
void OperatorInstance::call(const Columns* columns, Work&& work) {
  const Stopwatch::Lap lap(place_->stopwatch, &counters_->busy);
  cursor_.row = Cursor::kNoRow;
  site_->guard(cursor_.row, [&] {
    cursor_.input = columns;
    work();
    cursor_.row = Cursor::kNoRow;
    for (Outlet& outlet : outlets_) outlet.finish_batch();
    cursor_.synthetic_rows.clear();
  });
}

void OperatorInstance::flush_outlets() {
  cursor_.row = Cursor::kNoRow;
  for (Outlet& outlet : outlets_) outlet.flush();
  cursor_.synthetic_rows.clear();
}

template <class Work, class BytesOf>
void OperatorInstance::tolerate(Work&& work, BytesOf&& bytes_of) {
  const ScopeExit finally([this] { cursor_.first = 0; });
  while (true) {
    try {
      return work();
    } catch (const MisreadInput&) {
      throw;
    } catch (const std::exception& error) {
      const Row row = cursor_.row;
      if (row >= Cursor::kFirstSyntheticRow || dynamic_cast<const std::bad_alloc*>(&error) != nullptr) throw;
      if (step_->node.on_malformed == OnMalformed::divert) {
        outlets_[step_->node.dead_letter_port].emit<DeadLetter>(
            Bytes(bytes_of(row)), escape_invalid_utf8(site_->position(row)), escape_invalid_utf8(error.what()));
      } else {
        counters_->malformed.add(1);
        if (counters_->malformed.get() == 1)
          logger_.warning("skipping {}: {}. Further ones are only counted.", site_->position(row), error.what());
      }
      flush_outlets();
      cursor_.first = row + 1;
    }
  }
}

/// The function may move from a record before it throws, so a dead letter is made from a copy.
void OperatorInstance::process_tolerantly(Batch& batch) {
  std::vector<std::string> texts;
  std::optional<Batch> copy;
  if (step_->node.on_malformed == OnMalformed::divert) {
    Selection all{batch.all().rows};
    if (batch.type().copy != nullptr)
      copy.emplace(batch.type(), std::max<Row>(batch.size(), 1), ColumnSet{}).append(batch, all, Transfer::copy);
    for (Row row = copy ? copy->size() : 0; row < batch.size(); ++row)
      texts.push_back(batch.type().describe(batch, row));
  }
  const Row copied = copy ? copy->size() : 0;
  tolerate([&] { operator_->process(batch); },
           [&](Row row) { return row < copied ? batch.type().describe(*copy, row) : texts[row - copied]; });
}

void OperatorInstance::open() {
  counters_->is_open.set(true);
  if (is_spent_) {
    operator_ = std::make_unique<Spent>();
    had_ended_ = true;
  }
  if (operator_) return;
  call(nullptr, [this] {
    const OperatorFactory& make = step_->node.make_operator;
    operator_ = make ? make.function()(*this) : std::make_unique<PassThrough>(outlet());
    site_->source = dynamic_cast<Source*>(operator_.get());
    operator_->open();
    if (site_->source != nullptr && stores_checkpoints()) require_replay();
    had_ended_ = state_.restore(*operator_, *site_);
    if (job_.directives().recovery != nullptr) meter_.enforce_limit(*operator_);
  });
}

void OperatorInstance::require_replay() {
  if (step_->node.source.may_lose_input || state_.keeps_state()) return;
  const std::optional<std::string_view> way_out = source().why_no_replay();
  if (!way_out) return;
  throw Error(
      "its input cannot be read again after a crash, so checkpoints would not keep it from being lost. {}, or "
      "accept that loss with without_replay().",
      *way_out);
}

void OperatorInstance::start() {
  if (!std::exchange(is_started_, true)) call(nullptr, [this] { operator_->start(); });
}

bool OperatorInstance::keep_state(KeptState state) {
  if (!state.follows_rescale)
    counters_->pinned = "its function keeps a variable that cannot be merged. Give keep() a function for that";
  return state_.keep(std::move(state), *site_);
}

void OperatorInstance::save(const std::shared_ptr<PendingCheckpoint>& pending) {
  if (!operator_ || step_->id == kAddedStep) return;
  if (!pending->is_handover()) call(nullptr, [&] { state_.prepare_commit(*operator_, *pending, *step_, end_); });
  pending->count_subtask(step_->id, had_ended_ || end_ == End::complete);
  if (pending->has_store()) call(nullptr, [&] { state_.save(*operator_, pending, *site_); });
}

bool OperatorInstance::keep_saving() {
  if (state_.is_saving()) call(nullptr, [this] { state_.advance(); });
  return state_.is_saving();
}

void OperatorInstance::commit() {
  if (step_->id != kAddedStep) call(nullptr, [this] { operator_->commit(job_.directives().safe[step_->id]); });
}

/// In a job that takes no checkpoints, a transactional sink has one of its own, once it has had all its input.
void OperatorInstance::commit_at_end() {
  if (!step_->node.sink.is_transactional || job_.directives().takes_checkpoints || job_.halted()) return;
  if (end_ != End::complete && !is_stop(end_)) return;
  const Checkpoint last{job_.directives().barrier + 1, true};
  try {
    site_->guard(Cursor::kNoRow, [&] { operator_->commit(operator_->prepare_commit(last)); });
  } catch (const Halted&) {  // NOLINT(bugprone-empty-catch): the job has the error, and the operator must still close
  }
}

void OperatorInstance::save_position(const std::shared_ptr<PendingCheckpoint>& pending) {
  if (!pending->has_store()) return;
  Snapshot snapshot(pending, step_->id, 0);
  call(nullptr, [&] { source().save_position(snapshot); });
}

void OperatorInstance::resume() {
  call(nullptr, [this] {
    source().repeat_ticks();
    if (step_->feeds_event_time) emit_tick(Tick::Kind::resumed, 0);
  });
}

bool OperatorInstance::has_successor() const {
  return job_.halted() ? job_.settings().checkpoints.restarts.limit > 0 : end_ == End::suspended;
}

void OperatorInstance::accept(Batch& batch) {
  if (batch.empty()) return;
  site_->earlier_records = counters_->records_in.get();
  counters_->records_in.add(batch.size());
  if (shows_input_time_) counters_->note_time(batch.ticks);
  if (hasher_) site_->hash_keys(*hasher_, batch);
  call(&batch.columns, [&] {
    if (!step_->node.time.handles_ticks) {
      for (Outlet& outlet : outlets_) outlet.forward_ticks(batch.ticks);
    }
    if (tolerant()) {
      process_tolerantly(batch);
    } else {
      operator_->process(batch);
    }
    cursor_.row = Cursor::kNoRow;
    meter_.enforce_limit(*operator_, batch);
  });
  wake_at(meter_.show(*operator_, *counters_));
}

void OperatorInstance::before_blocking() {
  if (site_->source != nullptr) place_->stopwatch.charge(&place_->counters->idle);
  // Its wait could last for ever, and the checkpoint needs this thread to go on saving.
  if (stop_.is_interruptible() && place_->is_saving) job_.interrupt_sources();
  place_->slot.step_aside();
}

Source::Taken OperatorInstance::take(Row records) {
  Source::Taken taken{};
  call(nullptr, [&] { taken = source().take(records); });
  return taken;
}

void OperatorInstance::import_turn(Decoder& in) {
  call(nullptr, [&] { source().import_turn(in); });
}

void OperatorInstance::emit() {
  const auto emit_turn = [this] { source().emit(); };
  call(nullptr, [&] {
    tolerant() ? tolerate(emit_turn, [this](Row row) { return std::string(source().bytes(row)); }) : emit_turn();
  });
}

void OperatorInstance::wake() {
  call(nullptr, [this] { operator_->on_wake(); });
  wake_at(meter_.sample(*operator_, *counters_));
}

std::function<void()> OperatorInstance::waker() {
  return [alarm = alarm_] { alarm->ring(); };
}

void OperatorInstance::end_turn() {
  if (step_->node.gathers) call(nullptr, [this] { operator_->end_turn(); });
}

void OperatorInstance::emit_tick(Tick::Kind kind, Millis value) {
  for (Outlet& outlet : outlets_) outlet.emit_tick(kind, value);
}

Millis OperatorInstance::processing_time() const {
  const std::shared_ptr<ManualClock>& manual = job_.settings().clock;
  return to_millis(manual ? manual->now() : std::chrono::floor<Duration>(std::chrono::system_clock::now()));
}

void OperatorInstance::wake_at_processing_time(Millis time) {
  // Looking again now and then keeps up with a system clock that is set forward.
  constexpr Millis kLongestWait = 10'000;
  const std::shared_ptr<ManualClock>& manual = job_.settings().clock;
  if (manual && !std::exchange(follows_clock_, true)) manual->subscribe(this, waker());
  const Millis left = shifted(time, -processing_time());
  if (!manual || left <= 0) wake_at(Clock::now() + Duration(std::clamp<Millis>(left, 0, kLongestWait)));
}

End OperatorInstance::finish(End stage_end) {
  end_ = upstream_ != nullptr ? upstream_->end_ : stage_end;
  counters_->is_open.set(false);
  call(nullptr, [this] { operator_->flush(); });
  if (end_ == End::complete) {
    call(nullptr, [this] { operator_->finish(); });
    meter_.sample(*operator_, *counters_);
    counters_->flow.set(Flow::ended);
    if (step_->follows_time()) counters_->watermark.set(kEndOfTime);
  } else if (end_ != End::suspended && step_->node.waits_for_end) {
    end_ = End::cut_short;
  } else if (end_ == End::broken_off) {
    call(nullptr, [this] { end_ = operator_->accept_broken_input() ? End::broken_off : End::cut_short; });
  }
  if (is_stop(end_) && step_->node.time.judges && !stores_checkpoints() && operator_->table_size().keys > 0) {
    logger_.warning(
        "the job stops with windows or joins open for {} keys, which emit nothing. To fire them, end it with drain() "
        "or --drain.",
        operator_->table_size().keys);
  }
  return end_;
}

void OperatorInstance::close(Publications& publications) noexcept {
  if (std::exchange(is_closed_, true)) return;
  counters_->is_open.set(false);
  commit_at_end();
  try {
    if (operator_) site_->guard(Cursor::kNoRow, [this] { operator_->close(); });
  } catch (const Halted&) {  // NOLINT(bugprone-empty-catch): the job has the error, and the other operators must close
  }
  // A rescale may still want what a closed operator holds, unless that is keys whose input has ended.
  const StateSpec* const state = step_->node.make_operator.state();
  if (!job_.directives().suspending && (job_.halted() || (state != nullptr && state->is_keyed()))) operator_.reset();
  meter_.release();
  counters_->user.show({});
  if (follows_clock_) job_.settings().clock->unsubscribe(this);
  if (end_ == End::cut_short) publications_.clear();
  publications.merge(publications_);
}

Outlet& OperatorInstance::side_outlet(const std::string& tag, const RecordType& type) {
  const std::vector<Port>& ports = step_->node.ports;
  for (std::size_t port = 1; port < ports.size(); ++port) {
    if (ports[port].type == &type && ports[port].tag == tag) return outlets_[port];
  }
  throw Error("nothing reads side output \"{}\". Call side_output(tag) on this operator, and add a sink or discard().",
              tag);
}

}  // namespace millrace::detail
