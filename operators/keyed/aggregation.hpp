#pragma once

#include <millrace/operators/keyed/aggregators/aggregator.hpp>
#include <millrace/operators/keyed/keyed_operator.hpp>

namespace millrace::detail {

/// Emits a key's result so far for each of its records, or with `kAtEnd` one result for each key when the input ends.
template <class K, class T, class KeyOf, class Aggregator, bool kAtEnd>
class Aggregation : public KeyedOperator<Aggregation<K, T, KeyOf, Aggregator, kAtEnd>, Aggregator, K,
                                         typename Aggregator::State, T, KeyOf> {
  using State = Aggregator::State;
  using Base = KeyedOperator<Aggregation, Aggregator, K, State, T, KeyOf>;
  using typename Base::Ref;

  /// Each result replaces its record, and the batch goes on as it is. A key's first record is its own result.
  static constexpr bool kRollsInPlace =
      !kAtEnd && std::is_trivially_copy_constructible_v<State> && !OwnsMemory<State> &&
      std::is_copy_assignable_v<State> &&
      requires(Aggregator& aggregator, State& state, T& record) { aggregator.roll(state, record); };

 public:
  using Base::Base;
  static constexpr const char* kSection = "keys";

  static StateSpec state_spec(const auto& given, const KeyOf& key_of) {
    return {{Base::saved_entries()},
            aggregation_settings<T, Aggregator>(given, key_of, kAtEnd ? "the whole input" : "all records so far")};
  }

  void process(Batch& batch) override {
    Base::process(batch);
    if constexpr (kRollsInPlace) this->out_.pass(batch);
  }

  [[gnu::always_inline]] void on_row(Ref entry, const auto& key, const KeyHash& hash, T& record, auto /*info*/) {
    Aggregator& aggregator = this->function_;
    if (!entry) [[unlikely]] {
      entry = this->store_.insert(hash, key, [&aggregator, &record] { return aggregator.start(record); });
    } else if constexpr (kRollsInPlace) {
      aggregator.roll(entry->value, record);
    } else {
      aggregator.add(entry->value, record);
    }
    if constexpr (!kAtEnd && !kRollsInPlace) aggregator.emit(entry->key, std::as_const(entry->value), this->out_);
  }

  void finish() override {
    if constexpr (kAtEnd) {
      this->store_.for_each([this](Ref entry) {
        this->emit_as(entry, kStartOfTime);
        this->function_.emit(entry->key, std::move(entry->value), this->out_);
      });
      this->store_.clear();
    }
  }
};

}  // namespace millrace::detail
