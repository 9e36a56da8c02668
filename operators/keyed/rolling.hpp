#pragma once

#include <millrace/operators/keyed/keyed_operator.hpp>

namespace millrace::detail {

/// Emits a key's result so far for each of its records.
template <class K, class T, class KeyOf, class Aggregator>
class Rolling : public KeyedOperator<K, T, KeyOf, Aggregator, typename Aggregator::State> {
  using State = Aggregator::State;
  using Base = KeyedOperator<K, T, KeyOf, Aggregator, State>;
  using Base::out_;
  using typename Base::Entry;

 public:
  using Base::aggregator_;
  using Base::Base;

  static StateSpec state_spec(const auto& given, const KeyOf& key_of) {
    return Base::state_in("all records so far", given, key_of);
  }

  void process(Batch& batch) override {
    if constexpr (std::is_trivially_copy_constructible_v<State> && !OwnsMemory<State> &&
                  std::is_copy_assignable_v<State> &&
                  requires(State& state, T& record) { aggregator_.roll(state, record); }) {
      roll_in_place(batch);
    } else {
      const auto emit = [&](Entry& entry, T& /*record*/) {
        aggregator_.emit(entry.key, std::as_const(entry.value), out_);
      };
      this->for_each_record(
          batch, [&](T& first) { return aggregator_.start(first); }, emit,
          [&](Entry& entry, T& record) {
            aggregator_.add(entry.value, record);
            emit(entry, record);
          });
    }
  }

 private:
  /// Each result replaces its record, and the batch goes on as it is. A key's first record is its own result.
  void roll_in_place(Batch& batch) {
    this->for_each_record(
        batch, [&](T& first) { return aggregator_.start(first); }, [](Entry& /*entry*/, T& /*record*/) {},
        [&](Entry& entry, T& record) { aggregator_.roll(entry.value, record); });
    out_.pass(batch);
  }
};

}  // namespace millrace::detail
