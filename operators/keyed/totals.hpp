#pragma once

#include <millrace/operators/keyed/keyed_operator.hpp>

namespace millrace::detail {

/// Emits one result for each key, when the input ends.
template <class K, class T, class KeyOf, class Aggregator>
class Totals : public KeyedOperator<K, T, KeyOf, Aggregator, typename Aggregator::State> {
  using Base = KeyedOperator<K, T, KeyOf, Aggregator, typename Aggregator::State>;
  using Base::out_;
  using typename Base::Entry;

 public:
  using Base::aggregator_;
  using Base::Base;

  static StateSpec state_spec(const auto& given, const KeyOf& key_of) {
    return Base::state_in("the whole input", given, key_of);
  }

  void process(Batch& batch) override {
    this->for_each_record(
        batch, [&](T& first) { return aggregator_.start(first); }, [](Entry& /*entry*/, T& /*record*/) {},
        [&](Entry& entry, T& record) { aggregator_.add(entry.value, record); });
  }

  void finish() override {
    this->table_.for_each([&](Entry& entry) {
      this->context_.cursor().emit_as({hash_key(entry.key)});
      aggregator_.emit(entry.key, std::move(entry.value), out_);
    });
    this->table_.clear();
  }
};

}  // namespace millrace::detail
