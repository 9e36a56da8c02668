#pragma once

#include <millrace/operators/state/keyed_table.hpp>
#include <millrace/operators/windows/assigners.hpp>
#include <millrace/operators/windows/summaries.hpp>

namespace millrace::detail {

/// Runs ahead of the exchange, and sums up each key's records there, so that far fewer cross it.
///
/// It cannot know what earlier turns have made late. So it only puts records together that will be judged alike: those
/// in the same windows, with no watermark between them that fires a window.
template <class K, class T, class KeyOf, class Aggregator>
class Combiner final : public Operator {
  using Summary = typename Summariser<Aggregator>::Summary;
  using Out = Partial<K, T, Summary>;

  struct Run {
    bool takes(Millis time, Millis open_end) const {
      return static_cast<std::uint64_t>(time) - static_cast<std::uint64_t>(begin) < length &&
             open_end == first_open_end;
    }

    Millis begin = 0;
    std::uint64_t length = 0;  // 0 while there is no run.
    Millis first_open_end = 0;
    std::uint64_t records = 0;
    std::optional<Summary> summary;
    Label label;
  };

  using Table = KeyedTable<K, Run>;
  using Entry = typename Table::Entry;

 public:
  using Function = Summariser<Aggregator>;

  template <class Make>
  Combiner(OperatorContext& context, const Make& make, KeyOf key_of, Grid grid, bool keeps_originals)
      : context_(context),
        summariser_(make()),
        key_of_(std::move(key_of)),
        grid_(grid),
        keeps_originals_(keeps_originals) {}

  void process(Batch& batch) override {
    const auto on_rows = [&](Row begin, Row end) {
      if (keeps_originals_ || records_to_pass_ > 0) return pass_rows(batch, begin, end);
      if (batch.columns.own_watermarks.empty())
        return combine_rows(batch, begin, end, [](std::size_t /*row*/) { return Millis{0}; });
      combine_rows(batch, begin, end,
                   [&](std::size_t row) { return grid_.first_open_end(batch.columns.own_watermarks[row]); });
    };
    for_each_stretch(batch, on_rows, [this](const Tick& tick) {
      if (tick.kind != Tick::Kind::watermark || tick.value >= next_firing_) close_runs();
      if (tick.kind == Tick::Kind::watermark && tick.value >= next_firing_)
        next_firing_ = grid_.first_open_end(tick.value) - 1;
      context_.emit_tick(tick.kind, tick.value);
    });
    if (table_->size() > kMostKeys || open_bytes_ > kMostBytes) end_turn();
  }

  void end_turn() override {
    close_runs();
    if (table_->size() > kMostKeys) table_.emplace();
    // With few records for each key, combining costs more than it saves. It is tried again now and then.
    if (records_in_ < kSample) return;
    if (2 * runs_out_ > records_in_) records_to_pass_ = 16 * kSample;
    records_in_ = runs_out_ = 0;
  }

 private:
  static constexpr std::size_t kMostKeys = 1 << 15;
  static constexpr std::size_t kMostBytes = 4 << 20;
  static constexpr std::uint64_t kSample = 1 << 16;

  template <class OpenEndOf>
  [[gnu::noinline]] void combine_rows(Batch& batch, Row begin, Row end, OpenEndOf open_end_of) {
    T* const records = batch.storage<T>();
    const Millis* const times = batch.columns.timestamps.data();
    std::conditional_t<kSelectsOneField<KeyOf>, KeyOf, KeyOf&> key_of = key_of_;
    Function summariser = summariser_;
    records_in_ += end - begin;
    if (begin == 0) open_bytes_ += batch.heap_bytes();
    const auto add = [&, records, times](Entry& entry, std::size_t row) {
      Run& run = entry.value;
      if (!run.takes(times[row], open_end_of(row))) [[unlikely]]
        return open_run(entry, batch, row, open_end_of(row));
      ++run.records;
      summariser.add(*run.summary, records[row]);
    };
    table_->for_each_row(
        batch, begin, end, context_.cursor(),
        [&, records](std::size_t row) -> decltype(auto) { return key_of(std::as_const(records[row])); }, add,
        [&](const auto& key, KeyHash hash, std::size_t row) {
          add(table_->insert(hash, key, [] { return Run{}; }), row);
        });
  }

  [[gnu::noinline]] void open_run(Entry& entry, Batch& batch, std::size_t row, Millis open_end) {
    const Label label = batch.columns.label_of(row);
    Run& run = entry.value;
    run.summary ? emit(entry) : open_.push_back(&entry);
    if (label.timestamp < pane_.start || label.timestamp >= pane_.end) {
      const Millis first_end = grid_.first_end_after(label.timestamp);
      const Millis last_start = grid_.last_end_around(label.timestamp) - grid_.size;
      pane_ = {std::max(first_end - grid_.slide, last_start), std::min(first_end, last_start + grid_.slide)};
    }
    run.begin = pane_.start;
    run.length = static_cast<std::uint64_t>(pane_.end - pane_.start);
    run.first_open_end = open_end;
    run.records = 1;
    run.summary.emplace(summariser_.start(batch.storage<T>()[row]));
    run.label = label;
  }

  void emit(Entry& entry) {
    Run& run = entry.value;
    context_.cursor().label(run.label);
    context_.outlet().template emit<Out>(entry.key, *std::move(run.summary), run.records, std::nullopt);
    run.summary.reset();
    run.length = 0;
    ++runs_out_;
  }

  void close_runs() {
    for (Entry* entry : open_) emit(*entry);
    open_.clear();
    open_bytes_ = 0;
  }

  void pass_rows(Batch& batch, Row begin, Row end) {
    T* const records = batch.storage<T>();
    Outlet& out = context_.outlet();
    records_to_pass_ -= std::min<std::uint64_t>(records_to_pass_, end - begin);
    context_.cursor().for_each(begin, end, [&](std::size_t row) {
      T& record = records[row];
      K key(key_of_(std::as_const(record)));
      std::optional<T> original = keeps_originals_ ? std::optional(record) : std::nullopt;
      out.emit<Out>(std::move(key), summariser_.start(record), std::uint64_t{1}, std::move(original));
    });
  }

  OperatorContext& context_;
  Function summariser_;
  KeyOf key_of_;
  Grid grid_;
  bool keeps_originals_;
  std::optional<Table> table_{std::in_place};
  std::vector<Entry*> open_;
  std::size_t open_bytes_ = 0;
  Bounds pane_{0, 0};
  Millis next_firing_ = kStartOfTime;
  std::uint64_t records_in_ = 0;
  std::uint64_t runs_out_ = 0;
  std::uint64_t records_to_pass_ = 0;
};

}  // namespace millrace::detail
