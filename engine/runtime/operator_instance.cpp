#include <millrace/engine/runtime/operator_instance.hpp>

#include <millrace/engine/core/dead_letter.hpp>
#include <millrace/engine/core/error.hpp>
#include <millrace/engine/core/scope_exit.hpp>

#include <algorithm>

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

}  // namespace

OperatorInstance::OperatorInstance(const Step& step, SubtaskPlace& place, Counters& counters)
    : step_(step),
      place_(place),
      counters_(counters),
      logger_(place.job.logger().named(fmt::format("{} {}/{}", step.node.name, place.index + 1, step.parallelism))),
      site_{place, step},
      cursor_(place.job.halted(), place.stride) {
  for (const Port& port : step.node.ports) {
    const bool dead_letters = !outlets_.empty() && outlets_.size() == step.node.dead_letter_port;
    outlets_.emplace_back(*port.type, chain_batch_records(*port.type, place.job.settings().tuning),
                          ColumnSet{.hashes = step.keeps_hashes}, cursor_,
                          dead_letters ? counters.malformed : counters.records_out);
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
    for (Outlet& outlet : outlets_) outlet.read_columns_from(columns);
    work();
    flush_outlets();
  });
}

void OperatorInstance::flush_outlets() {
  cursor_.row = Cursor::kNoRow;
  for (Outlet& outlet : outlets_) outlet.flush();
}

template <class Work, class BytesOf>
void OperatorInstance::tolerate(Work&& work, BytesOf&& bytes_of) {
  const ScopeExit finally([this] { cursor_.first = 0; });
  while (true) {
    try {
      return work();
    } catch (const std::exception& error) {
      const Row row = cursor_.row;
      if (row == Cursor::kNoRow || dynamic_cast<const std::bad_alloc*>(&error) != nullptr) throw;
      if (step_.node.on_malformed == OnMalformed::divert) {
        outlets_[step_.node.dead_letter_port].emit<DeadLetter>(
            Bytes(bytes_of(row)), escape_invalid_utf8(site_.position(row)), escape_invalid_utf8(error.what()));
      } else if (counters_.malformed.fetch_add(1, std::memory_order_relaxed) == 0) {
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
    if (batch.type().copy != nullptr)
      copy.emplace(batch.type(), batch.size(), ColumnSet{}).append(batch, batch.rows(), Transfer::copy);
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
  site_.earlier_records = counters_.records_in.load(std::memory_order_relaxed);
  counters_.records_in.store(site_.earlier_records + batch.size(), std::memory_order_relaxed);
  if (hasher_) site_.hash_keys(*hasher_, batch);
  call(&batch.columns, [&] { tolerant() ? process_tolerantly(batch) : operator_->process(batch); });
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
  publications_.held_back = end_ == End::cut_short || (end_ == End::stopped && step_.node.holds_records);
  return end_;
}

void OperatorInstance::close(Publications& publications) noexcept {
  try {
    if (operator_) site_.guard(Cursor::kNoRow, [this] { operator_->close(); });
  } catch (const Halted&) {  // NOLINT(bugprone-empty-catch): the job has the error, and the other operators must close
  }
  operator_.reset();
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
