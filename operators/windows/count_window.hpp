#pragma once

#include <millrace/operators/keyed/aggregators/aggregator.hpp>
#include <millrace/operators/keyed/keyed_operator.hpp>

#include <optional>
#include <vector>

namespace millrace::detail {

/// At the end of the input: warns if some records are in no result.
void report_unfired_records(const RuntimeContext& context, std::size_t records);

/// A key's tumbling count window. It aggregates as records arrive, and keeps none of them.
template <class State>
struct PartialWindow {
  std::size_t unfired(std::size_t /*slide*/) const { return records; }

  void add(auto& record, auto& aggregator, std::size_t size, std::size_t /*slide*/, auto emit) {
    fold(aggregator, state, record);
    if (++records < size) return;
    emit(*std::move(state));
    state.reset();
    records = 0;
  }

  std::optional<State> state;
  std::size_t records = 0;

  MILLRACE_SAVED_FIELDS(PartialWindow, state, records)
};

/// A key's sliding count window: its latest records, in a ring. Each firing aggregates them afresh.
template <class T>
struct RecentRecords {
  std::size_t unfired(std::size_t slide) const { return seen % slide; }

  void add(T& record, auto& aggregator, std::size_t size, std::size_t slide, auto emit) {
    if (ring.size() < size) {
      ring.push_back(std::move(record));
    } else {
      ring[seen % size] = std::move(record);
    }
    if (++seen % slide != 0) return;
    const std::size_t oldest = seen % ring.size();
    T first = ring[oldest];
    auto state = aggregator.start(first);
    const auto add_copy = [&](T copy) { aggregator.add(state, copy); };
    for (std::size_t at = oldest + 1; at < ring.size(); ++at) add_copy(ring[at]);
    for (std::size_t at = 0; at < oldest; ++at) add_copy(ring[at]);
    emit(std::move(state));
  }

  std::vector<T> ring;
  std::size_t seen = 0;

  MILLRACE_SAVED_FIELDS(RecentRecords, ring, seen)
};

/// Fires on every `slide`-th record of a key, with its last `size` records. `Window` is one of the two above.
template <class K, class T, class KeyOf, class Aggregator, class Window>
class CountWindow final
    : public KeyedOperator<CountWindow<K, T, KeyOf, Aggregator, Window>, Aggregator, K, Window, T, KeyOf> {
  using Base = KeyedOperator<CountWindow, Aggregator, K, Window, T, KeyOf>;
  using typename Base::Ref;

 public:
  static constexpr const char* kSection = "keys";

  CountWindow(OperatorContext& context, const auto& make, KeyOf key_of, std::size_t size, std::size_t slide)
      : Base(context, make, std::move(key_of)), size_(size), slide_(slide) {}

  static StateSpec state_spec(const auto& given, const KeyOf& key_of, std::size_t size, std::size_t slide) {
    std::string scope = fmt::format("windows of {} records", size);
    if (kIsInstance<Window, RecentRecords>) scope += fmt::format(" every {}", slide);
    return {{Base::saved_entries()}, aggregation_settings<T, Aggregator>(given, key_of, std::move(scope))};
  }

  void on_record(Ref entry, T& record, RecordInfo<> /*info*/) {
    entry->value.add(record, this->function_, size_, slide_, [&](Aggregator::State&& state) {
      this->function_.emit(entry->key, std::move(state), this->out_);
    });
  }

  void finish() override {
    std::size_t records = 0;
    this->store_.for_each([&](Ref entry) { records += entry->value.unfired(slide_); });
    report_unfired_records(this->context_, records);
  }

 private:
  std::size_t size_;
  std::size_t slide_;
};

}  // namespace millrace::detail
