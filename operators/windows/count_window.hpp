#pragma once

#include <millrace/operators/keyed/keyed_operator.hpp>

#include <optional>
#include <vector>

namespace millrace::detail {

/// At the end of the input: warns if some records are in no result.
void report_unfired_records(const RuntimeContext& context, std::size_t records);

template <class State>
struct PartialWindow {
  std::optional<State> state;
  std::size_t records = 0;

  MILLRACE_SAVED_FIELDS(PartialWindow, state, records)
};

/// Fires on every `size`-th record of a key. It aggregates as records arrive, and keeps none of them.
template <class K, class T, class KeyOf, class Aggregator>
class TumblingCountWindow final
    : public KeyedOperator<K, T, KeyOf, Aggregator, PartialWindow<typename Aggregator::State>> {
  using Window = PartialWindow<typename Aggregator::State>;
  using Base = KeyedOperator<K, T, KeyOf, Aggregator, Window>;
  using Base::aggregator_;

 public:
  template <class Make>
  TumblingCountWindow(OperatorContext& context, const Make& make, KeyOf key_of, std::size_t size)
      : Base(context, make, std::move(key_of)), size_(size) {}

  static StateSpec state_spec(const auto& given, const KeyOf& key_of, std::size_t size) {
    return Base::state_in(fmt::format("windows of {} records", size), given, key_of);
  }

  void process(Batch& batch) override {
    const auto add = [&](Base::Entry& entry, T& record) {
      Window& window = entry.value;
      if (window.state) {
        aggregator_.add(*window.state, record);
      } else {
        window.state.emplace(aggregator_.start(record));
      }
      if (++window.records < size_) return;
      aggregator_.emit(entry.key, *std::move(window.state), this->out_);
      window.state.reset();
      window.records = 0;
    };
    this->for_each_record(batch, [](T& /*first*/) { return Window{}; }, add, add);
  }

  void finish() override {
    std::size_t records = 0;
    this->table_.for_each([&records](const Base::Entry& entry) { records += entry.value.records; });
    report_unfired_records(this->context_, records);
  }

 private:
  std::size_t size_;
};

/// A key's latest records, in a ring.
template <class T>
struct RecentRecords {
  std::vector<T> ring;
  std::size_t seen = 0;

  MILLRACE_SAVED_FIELDS(RecentRecords, ring, seen)
};

/// Fires on every `slide`-th record of a key, and aggregates that key's last `size` records afresh.
template <class K, class T, class KeyOf, class Aggregator>
class SlidingCountWindow final : public KeyedOperator<K, T, KeyOf, Aggregator, RecentRecords<T>> {
  using Base = KeyedOperator<K, T, KeyOf, Aggregator, RecentRecords<T>>;
  using Base::aggregator_;

 public:
  template <class Make>
  SlidingCountWindow(OperatorContext& context, const Make& make, KeyOf key_of, std::size_t size, std::size_t slide)
      : Base(context, make, std::move(key_of)), size_(size), slide_(slide) {}

  static StateSpec state_spec(const auto& given, const KeyOf& key_of, std::size_t size, std::size_t slide) {
    return Base::state_in(fmt::format("windows of {} records every {}", size, slide), given, key_of);
  }

  void process(Batch& batch) override {
    const auto add = [&](Base::Entry& entry, T& record) {
      auto& [ring, seen] = entry.value;
      if (ring.size() < size_) {
        ring.push_back(std::move(record));
      } else {
        ring[seen % size_] = std::move(record);
      }
      if (++seen % slide_ == 0) fire(entry.key, ring, seen % ring.size());
    };
    this->for_each_record(batch, [](T& /*first*/) { return RecentRecords<T>{}; }, add, add);
  }

  void finish() override {
    std::size_t records = 0;
    this->table_.for_each([&](const Base::Entry& entry) { records += entry.value.seen % slide_; });
    report_unfired_records(this->context_, records);
  }

 private:
  void fire(const K& key, const std::vector<T>& ring, std::size_t oldest) {
    T first = ring[oldest];
    typename Aggregator::State state = aggregator_.start(first);
    const auto add_copy = [&](T record) { aggregator_.add(state, record); };
    for (std::size_t at = oldest + 1; at < ring.size(); ++at) add_copy(ring[at]);
    for (std::size_t at = 0; at < oldest; ++at) add_copy(ring[at]);
    aggregator_.emit(key, std::move(state), this->out_);
  }

  std::size_t size_;
  std::size_t slide_;
};

}  // namespace millrace::detail
