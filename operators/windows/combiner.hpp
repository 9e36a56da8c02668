#pragma once

#include <millrace/operators/state/keyed_store.hpp>
#include <millrace/operators/windows/assigners.hpp>
#include <millrace/operators/windows/summaries.hpp>

namespace millrace::detail {

/// Runs ahead of the exchange, and sums up each key's records there, so that far fewer cross it.
///
/// It cannot know what earlier turns have made late. So it only puts records together that will be judged alike: those
/// in the same windows, with no watermark between them that fires a window.
///
/// Keys that are small whole numbers are places in an array, and need no hash. The first that is not ends that.
template <class K, class T, class KeyOf, class Aggregator>
class Combiner final : public Operator {
  using State = Aggregator::State;
  using Out = Partial<K, T, State>;

  struct Run {
    bool takes(Millis time, Millis open_end) const {
      return static_cast<std::uint64_t>(time) - static_cast<std::uint64_t>(begin) < length &&
             open_end == first_open_end;
    }

    Millis begin = 0;
    std::uint64_t length = 0;  // 0 while there is no run.
    Millis first_open_end = 0;
    std::uint64_t records = 0;
    std::optional<State> state;
    Millis timestamp = 0;
    Millis own_watermark = 0;
  };

  /// What a run of a small key has taken since it was last brought up to date. A thousand fit in the fastest cache.
  struct Tally {
    __int128_t sum = 0;
    std::uint64_t records = 0;
    Millis pane_start = kEndOfTime;
  };

  static constexpr bool kTallies = requires(Aggregator& aggregator, T& record) { aggregator.term(record); };

  using Store = KeyedStore<K, Run>;
  using Entry = Store::Entry;

 public:
  using Function = Aggregator;
  static constexpr bool kHashesItself = (std::integral<K> || std::is_enum_v<K>) && kSelectsOneField<KeyOf>;

  template <class Make>
  Combiner(OperatorContext& context, const Make& make, KeyOf key_of, Grid grid, bool keeps_originals)
      : context_(context),
        aggregator_(make()),
        key_of_(std::move(key_of)),
        grid_(grid),
        keeps_originals_(keeps_originals) {}

  void process(Batch& batch) override {
    is_hashed_ = !kHashesItself;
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
    if (store_.size() > kMostKeys || open_bytes_ > kMostBytes) end_turn();
  }

  void end_turn() override {
    close_runs();
    if (store_.size() > kMostKeys) store_.clear();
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
    const auto key_at = [&, records](std::size_t row) -> decltype(auto) { return key_of(std::as_const(records[row])); };
    Function aggregator = aggregator_;
    Cursor& cursor = context_.cursor();
    records_in_ += end - begin;
    if (begin == 0) open_bytes_ += batch.heap_bytes();
    const auto add = [&, records, times](Entry& entry, std::size_t row) __attribute__((always_inline)) {
      Run& run = entry.value;
      if (!run.takes(times[row], open_end_of(row))) [[unlikely]]
        return open_run(entry, batch, row, open_end_of(row));
      ++run.records;
      aggregator.add(*run.state, records[row]);
    };
    if constexpr (kHashesItself) {
      for (; has_small_keys_; ++begin) {
        if constexpr (kTallies) {
          if (batch.columns.own_watermarks.empty()) begin = tally_rows(batch, begin, end);
        }
        if (begin == end) return;
        const auto number = static_cast<std::uint64_t>(key_at(begin));
        if (number >= by_number_.size() && !make_room_for(number)) break;
        cursor.row = begin;
        add(by_number_[number], begin);
      }
      if (!std::exchange(is_hashed_, true)) {
        KeyHash* const hashes = batch.add_hashes();
        for (std::size_t row = begin; row < batch.size(); ++row) hashes[row] = hash_key(key_at(row));
      }
    }
    store_.template for_each_row<true>(batch, begin, end, cursor, key_at,
                                       [&](Store::Ref entry, const auto& key, std::size_t row) {
                                         if (!entry) [[unlikely]]
                                           entry = store_.insert(batch.columns.hashes[row], key, [] { return Run{}; });
                                         add(*entry.entry, row);
                                       });
  }

  /// Goes on for as long as each record is in the latest pane, and its key has a run there. Returns the next row.
  [[gnu::noinline]] Row tally_rows(Batch& batch, Row begin, Row end) {
    T* const records = batch.storage<T>();
    const Millis* const times = batch.columns.timestamps.data();
    const std::span<Tally> tallies = tallies_;
    const Bounds pane = pane_;
    KeyOf key_of = key_of_;
    Function aggregator = aggregator_;
    std::size_t row = begin;
    for (; row < end; ++row) {
      const auto number = static_cast<std::uint64_t>(key_of(records[row]));
      const bool in_pane =
          static_cast<std::uint64_t>(times[row] - pane.start) < static_cast<std::uint64_t>(pane.end - pane.start);
      if (number >= tallies.size() || !in_pane || tallies[number].pane_start != pane.start) [[unlikely]]
        break;
      tallies[number].sum += aggregator.term(records[row]);
      ++tallies[number].records;
    }
    return static_cast<Row>(row);
  }

  /// Null unless the entry is a small key's.
  Tally* tally_of([[maybe_unused]] const Entry& entry) {
    if constexpr (kHashesItself && kTallies) {
      if (has_small_keys_) return &tallies_[static_cast<std::size_t>(entry.key)];
    }
    return nullptr;
  }

  /// Returns false if the key is not small.
  [[gnu::noinline]] bool make_room_for(std::uint64_t key) {
    close_runs();
    has_small_keys_ = key < kMostKeys;
    if (!has_small_keys_) by_number_ = {};
    while (has_small_keys_ && by_number_.size() < std::bit_ceil(key + 1))
      by_number_.push_back({static_cast<K>(by_number_.size()), {}});
    tallies_.resize(kTallies ? by_number_.size() : 0);
    return has_small_keys_;
  }

  [[gnu::noinline]] void open_run(Entry& entry, Batch& batch, std::size_t row, Millis open_end) {
    const RowMetadata metadata = batch.columns.metadata_of(row);
    Run& run = entry.value;
    if (run.state) {
      emit(entry);
    } else {
      open_.push_back(&entry);
    }
    if (metadata.timestamp < pane_.start || metadata.timestamp >= pane_.end) {
      const Millis first_end = grid_.first_end_after(metadata.timestamp);
      const Millis last_start = grid_.last_end_around(metadata.timestamp) - grid_.size;
      pane_ = {std::max(first_end - grid_.slide, last_start), std::min(first_end, last_start + grid_.slide)};
    }
    run.begin = pane_.start;
    run.length = static_cast<std::uint64_t>(pane_.end - pane_.start);
    run.first_open_end = open_end;
    run.records = 1;
    run.state.emplace(aggregator_.start(batch.storage<T>()[row]));
    run.timestamp = metadata.timestamp;
    run.own_watermark = metadata.own_watermark;
    if (Tally* const tally = tally_of(entry)) tally->pane_start = pane_.start;
  }

  void emit(Entry& entry) {
    Run& run = entry.value;
    if constexpr (kTallies) {
      if (Tally* const tally = tally_of(entry)) {
        aggregator_.add_terms(*run.state, tally->sum);
        run.records += std::exchange(*tally, {}).records;
      }
    }
    context_.cursor().emit_as({0, run.timestamp, run.own_watermark});
    context_.outlet().template emit<Out>(entry.key, Summary<State>{*std::move(run.state)}, run.records, std::nullopt);
    run.state.reset();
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
      out.emit<Out>(std::move(key), Summary<State>{aggregator_.start(record)}, std::uint64_t{1}, std::move(original));
    });
  }

  OperatorContext& context_;
  Function aggregator_;
  KeyOf key_of_;
  Grid grid_;
  bool keeps_originals_;
  Store store_;
  std::vector<Entry> by_number_;
  std::vector<Tally> tallies_;
  bool has_small_keys_ = true;
  bool is_hashed_ = false;  // The batch in hand.
  std::vector<Entry*> open_;
  std::size_t open_bytes_ = 0;
  Bounds pane_{0, 0};
  Millis next_firing_ = kStartOfTime;
  std::uint64_t records_in_ = 0;
  std::uint64_t runs_out_ = 0;
  std::uint64_t records_to_pass_ = 0;
};

}  // namespace millrace::detail
