#include <millrace/engine/runtime/operator_instance.hpp>

#include <millrace/engine/core/dead_letter.hpp>
#include <millrace/engine/core/error.hpp>
#include <millrace/engine/core/scope_exit.hpp>
#include <millrace/engine/runtime/manual_clock.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

/// Small enough that a batch is still in the first-level cache when the next operator reads it.
constexpr std::size_t kChainBatchBytes = 16 << 10;

/// A guess at what a record adds to an operator's state beyond its own size.
constexpr std::size_t kOverheadPerRecord = 64;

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

}  // namespace

OperatorInstance::OperatorInstance(const Plan& plan, NodeId id, SubtaskPlace& place, JobCounters& counters)
    : step_(plan.steps[id]),
      place_(place),
      counters_(counters[id][static_cast<std::size_t>(place.index)]),
      input_{step_.origin.value_or(id)},
      source_counters_(counters[input_.source]),
      logger_(place.job.logger().named(fmt::format("{} {}/{}", step_.node.name, place.index + 1, step_.parallelism))),
      site_{place, step_},
      cursor_(place.job.halted(), place.stride, [this] { flush_outlets(); }) {
  if (plan.steps[input_.source].order == Order::by_subtask && (step_.origin || step_.links.empty())) {
    input_.subtask = place.index;
    source_counters_ = source_counters_.subspan(static_cast<std::size_t>(place.index), 1);
  }
  const bool timed = step_.timing != Timing::none && step_.output_needs.time;
  const ColumnSet columns{step_.keeps_hashes, timed, timed && step_.mixes_inputs && step_.output_needs.own_watermarks};
  for (const Port& port : step_.node.ports) {
    const bool dead_letters = !outlets_.empty() && outlets_.size() == step_.node.dead_letter_port;
    const Outlet::Settings settings{columns, step_.output_needs.time && !step_.node.ends_event_time(),
                                    dead_letters ? counters_.malformed : counters_.records_out, counters_.busy};
    outlets_.emplace_back(*port.type, chain_batch_records(*port.type, place.job.settings().tuning), settings, cursor_);
  }
}

void OperatorInstance::chain_to(OperatorInstance& upstream, std::size_t port) {
  upstream.port(port).connect(*this);
  upstream_ = &upstream;
  site_.upstream = &upstream.site_;
  site_.upstream_outlet = &upstream.port(port);
  if (const KeyHasherFactory& make_hasher = step_.links.front().edge.make_hasher) hasher_ = make_hasher();
}

template <class Work>
void OperatorInstance::call(const Columns* columns, Work&& work) {
  cursor_.row = Cursor::kNoRow;
  site_.guard(cursor_.row, [&] {
    cursor_.input = columns;
    work();
    cursor_.row = Cursor::kNoRow;
    for (Outlet& outlet : outlets_) outlet.finish_batch();
    cursor_.labels.clear();
  });
}

void OperatorInstance::flush_outlets() {
  cursor_.row = Cursor::kNoRow;
  for (Outlet& outlet : outlets_) outlet.flush();
  cursor_.labels.clear();
}

template <class Work, class BytesOf>
void OperatorInstance::tolerate(Work&& work, BytesOf&& bytes_of) {
  const ScopeExit finally([this] { cursor_.first = 0; });
  while (true) {
    try {
      return work();
    } catch (const std::exception& error) {
      const Row row = cursor_.row;
      if (row >= Cursor::kFirstLabel || dynamic_cast<const std::bad_alloc*>(&error) != nullptr) throw;
      if (step_.node.on_malformed == OnMalformed::divert) {
        outlets_[step_.node.dead_letter_port].emit<DeadLetter>(
            Bytes(bytes_of(row)), escape_invalid_utf8(site_.position(row)), escape_invalid_utf8(error.what()));
      } else {
        counters_.malformed.add(1);
        if (counters_.malformed.get() == 1)
          logger_.warning("skipping {}: {}. Further ones are only counted.", site_.position(row), error.what());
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
  if (step_.node.on_malformed == OnMalformed::divert) {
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
  call(nullptr, [this] {
    const OperatorFactory& make = step_.node.make_operator;
    operator_ = make ? make(*this) : std::make_unique<PassThrough>(outlet());
    site_.source = dynamic_cast<Source*>(operator_.get());
    operator_->open();
  });
}

void OperatorInstance::accept(Batch& batch) {
  if (batch.empty()) return;
  site_.earlier_records = counters_.records_in.get();
  counters_.records_in.add(batch.size());
  if (hasher_) site_.hash_keys(*hasher_, batch);
  call(&batch.columns, [&] {
    if (!step_.node.time.handles_ticks) {
      for (Outlet& outlet : outlets_) outlet.forward_ticks(batch.ticks);
    }
    tolerant() ? process_tolerantly(batch) : operator_->process(batch);
    if (place_.job.state_budget().limited())
      watch_state(batch.heap_bytes() + batch.size() * (batch.type().size + kOverheadPerRecord));
  });
}

void OperatorInstance::watch_state(std::size_t taken_in) {
  bytes_until_measuring_ -= std::min(taken_in, bytes_until_measuring_);
  if (bytes_until_measuring_ > 0) return;
  cursor_.row = Cursor::kNoRow;
  const std::size_t earlier = std::exchange(state_bytes_, operator_->state_bytes());
  if (earlier != state_bytes_ || state_bytes_ > 0)
    bytes_until_measuring_ = place_.job.state_budget().update(step_.node.name, earlier, state_bytes_);
}

Source::Taken OperatorInstance::take(Row records) {
  Source::Taken taken{};
  call(nullptr, [&] { taken = source().take(records); });
  return taken;
}

void OperatorInstance::emit() {
  const auto emit_turn = [this] { source().emit(); };
  call(nullptr, [&] {
    tolerant() ? tolerate(emit_turn, [this](Row row) { return std::string(source().bytes(row)); }) : emit_turn();
  });
}

void OperatorInstance::wake() {
  call(nullptr, [this] { operator_->on_wake(); });
}

void OperatorInstance::flush(const Receipt& receipt) {
  if (receipt && (step_.node.holds_records || step_.node.waits_for_end)) held_receipts_.push_back(receipt);
  call(nullptr, [&] { operator_->flush(receipt); });
}

std::function<void()> OperatorInstance::waker() {
  return [&place = place_] {
    place.woken.store(true, std::memory_order_release);
    place.seat.signal().notify();
  };
}

void OperatorInstance::end_turn() {
  if (step_.node.gathers) call(nullptr, [this] { operator_->end_turn(); });
}

void OperatorInstance::emit_tick(Tick::Kind kind, Millis value) {
  for (Outlet& outlet : outlets_) outlet.emit_tick(kind, value);
}

Millis OperatorInstance::processing_time() const {
  const std::shared_ptr<ManualClock>& manual = place_.job.settings().clock;
  return to_millis(manual ? manual->now() : std::chrono::floor<Duration>(std::chrono::system_clock::now()));
}

void OperatorInstance::wake_at_processing_time(Millis time) {
  // Looking again now and then keeps up with a system clock that is set forward.
  constexpr Millis kLongestWait = 10'000;
  const std::shared_ptr<ManualClock>& manual = place_.job.settings().clock;
  if (manual && !std::exchange(follows_clock_, true)) manual->subscribe(this, waker());
  const Millis left = shifted(time, -processing_time());
  if (!manual || left <= 0) wake_at(Clock::now() + Duration(std::clamp<Millis>(left, 0, kLongestWait)));
}

bool OperatorInstance::input_is_quiet() const {
  return !place_.has_input() && std::ranges::none_of(source_counters_, [](const Counters& source) {
    return source.busy.load(std::memory_order_relaxed);
  });
}

void OperatorInstance::report_alignment(Millis partition, std::optional<Millis> watermark, Millis max_drift) {
  const Alignment::Input input{input_.source, input_.subtask, partition};
  watermark ? place_.job.alignment().report(input, *watermark, max_drift) : place_.job.alignment().withdraw(input);
}

bool OperatorInstance::is_ahead(Millis partition) {
  return step_.aligned &&
         place_.job.alignment().is_ahead({input_.source, input_.subtask, partition}, place_.seat.signal());
}

void OperatorInstance::pause_output() {
  place_.flush_routers();
  before_blocking();
}

void OperatorInstance::blame_input_record(std::uint64_t number) {
  site_.earlier_records = number - 1;
  cursor_.row = 0;
}

std::function<bool()> OperatorInstance::own_thread_test() const {
  return [job = static_cast<const void*>(&place_.job)] { return Worker::current_job() == job; };
}

End OperatorInstance::finish(End stage_end) {
  end_ = upstream_ != nullptr ? upstream_->end_ : stage_end;
  flush(nullptr);
  if (end_ == End::complete) {
    call(nullptr, [this] { operator_->finish(); });
  } else if (step_.node.waits_for_end) {
    end_ = End::cut_short;
  }
  if (end_ == End::cut_short || (end_ == End::stopped && step_.node.holds_records)) hold_back();
  return end_;
}

void OperatorInstance::close(Publications& publications) noexcept {
  try {
    if (operator_) site_.guard(Cursor::kNoRow, [this] { operator_->close(); });
  } catch (const Halted&) {  // NOLINT(bugprone-empty-catch): the job has the error, and the other operators must close
  }
  operator_.reset();
  if (follows_clock_) place_.job.settings().clock->unsubscribe(this);
  if (end_ == End::cut_short) publications_.outputs.clear();
  publications.absorb(std::move(publications_));
}

Outlet& OperatorInstance::side_outlet(const std::string& tag, const RecordType& type) {
  const std::vector<Port>& ports = step_.node.ports;
  for (std::size_t port = 1; port < ports.size(); ++port) {
    if (ports[port].type == &type && ports[port].tag == tag) return outlets_[port];
  }
  throw Error("nothing reads side output \"{}\". Call side_output(tag) on this operator, and add a sink or discard().",
              tag);
}

}  // namespace millrace::detail
