#pragma once

#include <millrace/operators/basic/field.hpp>
#include <millrace/operators/basic/function.hpp>
#include <millrace/operators/state/keyed_table.hpp>

namespace millrace::detail {

/// What the state of an aggregation means. `scope` says which records make a result.
template <class T, class Aggregator, class Given, class KeyOf>
std::map<std::string, std::string> aggregation_settings([[maybe_unused]] const Given& given, const KeyOf& key_of,
                                                        std::string scope) {
  std::map<std::string, std::string> settings{{"scope", std::move(scope)}, {"key", fields_chosen_by<T>(key_of)}};
  if constexpr (std::same_as<Given, Aggregator> && requires { given.field; })
    settings["field"] = fields_chosen_by<T>(given.field);
  if constexpr (std::same_as<Given, Aggregator> && requires { given.limit; })
    settings["count"] = std::to_string(given.limit);
  return settings;
}

/// The base of operators that run an aggregator, and keep a `Value` for each key.
template <class K, class T, class KeyOf, class Aggregator, class Value>
class KeyedOperator : public Operator {
 public:
  using Function = Aggregator;

  template <class Make>
  KeyedOperator(OperatorContext& context, const Make& make, KeyOf key_of)
      : context_(context), out_(context.outlet()), aggregator_(make()), key_of_(std::move(key_of)) {}

  void open() final {
    if constexpr (requires { aggregator_.open(context_); }) aggregator_.open(context_);
  }
  std::size_t state_bytes(std::size_t samples) const final { return table_.bytes(samples); }
  TableSize table_size() const final { return table_.own_size(); }
  void close() override { close_function(aggregator_); }

  void save(Snapshot& snapshot) final { table_.save(snapshot, "keys"); }
  void restore(const Restored& restored) final {
    table_.restore(restored, "keys", [](Entry& /*entry*/) {});
  }

 protected:
  static StateSpec state_in(std::string scope, const auto& given, const KeyOf& key_of) {
    return {{KeyedTable<K, Value>::saved_as("keys")},
            aggregation_settings<T, Aggregator>(given, key_of, std::move(scope))};
  }

  using Entry = KeyedTable<K, Value>::Entry;

  /// For each record calls `on_known(entry, record)`, or, if its key is new, stores `start(record)` and calls
  /// `on_new(entry, record)`.
  template <class Start, class OnNew, class OnKnown>
  [[gnu::always_inline]] void for_each_record(Batch& batch, Start&& start, OnNew&& on_new, OnKnown&& on_known) {
    T* const records = batch.storage<T>();
    // A local copy of a field's offset stays in a register.
    std::conditional_t<kSelectsOneField<KeyOf>, KeyOf, KeyOf&> key_of = key_of_;
    table_.for_each_row(
        batch, 0, batch.size(), context_.cursor(),
        [&](std::size_t row) -> decltype(auto) { return key_of(std::as_const(records[row])); },
        [&](Entry& entry, std::size_t row) { on_known(entry, records[row]); },
        [&](const auto& key, KeyHash hash, std::size_t row) {
          T& record = records[row];
          on_new(table_.insert(hash, key, [&start, &record] { return start(record); }), record);
        });
  }

  OperatorContext& context_;
  Outlet& out_;
  Aggregator aggregator_;
  KeyOf key_of_;
  KeyedTable<K, Value> table_;
};

}  // namespace millrace::detail
