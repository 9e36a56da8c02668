#pragma once

#include <millrace/operators/keyed_operator.hpp>

namespace millrace::detail {

/// Emits a key's result so far for each of its records.
template <class K, class T, class KeyOf, class Aggregator>
class Rolling final : public KeyedOperator<K, T, KeyOf, Aggregator, typename Aggregator::State> {
  using State = typename Aggregator::State;
  using Base = KeyedOperator<K, T, KeyOf, Aggregator, State>;
  using Base::aggregator_;
  using Base::out_;
  using typename Base::Entry;

 public:
  using Base::Base;

  void process(Batch& batch) override {
    if constexpr (requires(State& state, T& record) { aggregator_.roll(state, record); }) {
      roll_in_place(batch);
    } else {
      const auto emit = [&](Entry& entry, T& /*record*/, Row /*row*/) {
        aggregator_.emit(entry.key, std::as_const(entry.value), out_);
      };
      this->for_each_record(
          batch, [&](T& first) { return aggregator_.start(first); }, emit,
          [&](Entry& entry, T& record, Row row) {
            aggregator_.add(entry.value, record);
            emit(entry, record, row);
          });
    }
  }

 private:
  /// Results may own far more than the records that they replace. Past this, the part that is done leaves early.
  static constexpr std::size_t kMostHeapBytes = 1 << 20;

  /// Each result replaces its record, and the batch goes on as it is. A key's first record is its own result.
  void roll_in_place(Batch& batch) {
    Row sent = 0;
    std::size_t heap = 0;
    this->for_each_record(
        batch,
        [&](T& first) {
          T copy = first;
          return aggregator_.start(copy);
        },
        [](Entry& /*entry*/, T& /*record*/, Row /*row*/) {},
        [&](Entry& entry, T& record, Row row) {
          aggregator_.roll(entry.value, record);
          if constexpr (OwnsMemory<State>) {
            heap += heap_bytes(record);
            if (heap < kMostHeapBytes) [[likely]]
              return;
            out_.pass(batch, std::exchange(sent, row + 1), row + 1);
            heap = 0;
          }
        });
    out_.pass(batch, sent, batch.size());
  }
};

}  // namespace millrace::detail
