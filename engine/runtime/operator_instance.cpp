#include <millrace/engine/runtime/operator_instance.hpp>

#include <millrace/engine/core/error.hpp>

#include <algorithm>
#include <iterator>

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
    outlets_.emplace_back(*port.type, chain_batch_records(*port.type, place.job.settings().tuning),
                          ColumnSet{.hashes = step.keeps_hashes}, cursor_, counters.records_out);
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
    cursor_.row = Cursor::kNoRow;
    for (Outlet& outlet : outlets_) outlet.flush();
  });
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
  call(&batch.columns, [&] { operator_->process(batch); });
}

Source::Taken OperatorInstance::take(Row records) {
  Source::Taken taken{};
  call(nullptr, [&] { taken = static_cast<Source&>(*operator_).take(records); });
  return taken;
}

void OperatorInstance::emit() {
  call(nullptr, [this] { static_cast<Source&>(*operator_).emit(); });
}

End OperatorInstance::finish(End stage_end) {
  end_ = upstream_ != nullptr ? upstream_->end_ : stage_end;
  if (end_ == End::complete) {
    call(nullptr, [this] { operator_->finish(); });
  } else if (step_.node.waits_for_end) {
    end_ = End::cut_short;
  }
  return end_;
}

void OperatorInstance::close(std::vector<std::function<void()>>& publications) noexcept {
  try {
    if (operator_) site_.guard(Cursor::kNoRow, [this] { operator_->close(); });
  } catch (const Halted&) {  // NOLINT(bugprone-empty-catch): the job has the error, and the other operators must close
  }
  operator_.reset();
  if (end_ != End::cut_short) std::ranges::move(publications_, std::back_inserter(publications));
  publications_.clear();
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
