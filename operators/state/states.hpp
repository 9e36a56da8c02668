#pragma once

// The state of a keyed process function. Each is a cheap handle, made in open() or from the function's context, that
// reads and writes the current key's own value. Handles with one name are the same state, and must agree on its type
// and its Ttl.

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/keyed/aggregators/accumulator.hpp>
#include <millrace/operators/state/columns.hpp>

namespace millrace {
namespace detail {

[[noreturn]] void throw_not_keyed(std::string_view name);
[[noreturn]] void throw_unopened_state();

template <class Column, class... Stored>
class StateHandle {
  static_assert(!(HoldsView<Stored> || ...),
                "A record that is kept in state cannot hold a string_view or a span; use std::string or std::vector.");

 public:
  /// To be assigned to in open().
  StateHandle() = default;

  /// `context` is the RuntimeContext of open(), or the function's own context.
  template <class Context>
  StateHandle(Context& context, std::string_view name, const std::optional<Ttl>& ttl = std::nullopt) {
    KeyedState* const state = context.keyed_state();
    if (state == nullptr) throw_not_keyed(name);
    column_ = &state->column<Column>(name, ttl);
  }

 protected:
  Column& column() const {
    if (column_ == nullptr) [[unlikely]]
      throw_unopened_state();
    return *column_;
  }

 private:
  Column* column_ = nullptr;
};

template <class Cell, class... Stored>
class KeyedHandle : public StateHandle<CellColumn<Cell>, Stored...> {
 public:
  using StateHandle<CellColumn<Cell>, Stored...>::StateHandle;

  bool empty() const { return this->column().read().empty(); }
  void clear() const { this->column().clear(); }
};

}  // namespace detail

/// One value for each key. Reading and writing take constant time, and no second lookup of the key.
template <class T>
class ValueState : public detail::KeyedHandle<detail::ValueCell<T>, T> {
 public:
  using detail::KeyedHandle<detail::ValueCell<T>, T>::KeyedHandle;

  /// Valid until the state next changes.
  const std::optional<T>& value() const { return this->column().read().value; }

  /// Replaces the value, and starts its lifetime again.
  void update(T value) const {
    modify([&](std::optional<T>& stored) { stored = std::move(value); });
  }

  /// Calls `change(std::optional<T>&)`, to update a large value in place.
  template <class Change>
  void modify(Change&& change) const {
    this->column().write([&](detail::ValueCell<T>& cell, std::optional<detail::Millis> expiry) {
      change(cell.value);
      if (expiry) cell.expiry = *expiry;
    });
  }
};

/// A list for each key, in the order of adding.
template <class T>
class ListState : public detail::KeyedHandle<detail::ListCell<T>, T> {
  using Cell = detail::ListCell<T>;

 public:
  using detail::KeyedHandle<Cell, T>::KeyedHandle;

  /// In the order added. Valid until the list is changed.
  std::span<const T> get() const { return this->column().read().items.items(); }

  /// In amortised constant time.
  [[gnu::always_inline]] void add(T item) const {
    this->column().write([&](Cell& cell, std::optional<detail::Millis> expiry) __attribute__((always_inline)) {
      if (expiry) cell.expiries.emplace_back(*expiry);
      cell.items.emplace_back(std::move(item));
    });
  }

  /// Replaces the whole list.
  void update(std::vector<T> items) const {
    this->column().write([&](Cell& cell, std::optional<detail::Millis> expiry) {
      if (expiry) cell.expiries = detail::Fifo<detail::Millis>(std::vector(items.size(), *expiry));
      cell.items = detail::Fifo<T>(std::move(items));
    });
  }

  /// Removes the oldest `count` elements, or all if there are fewer.
  void remove_first(std::size_t count = 1) const {
    this->column().shrink([count](Cell& cell) {
      cell.items.drop_front(std::min(count, cell.items.size()));
      if (!cell.expiries.empty()) cell.expiries.drop_front(std::min(count, cell.expiries.size()));
    });
  }
};

/// Its keys compare with `<`.
template <class K, class V>
class MapState : public detail::KeyedHandle<detail::MapCell<K, V>, K, V> {
  using Cell = detail::MapCell<K, V>;

 public:
  using detail::KeyedHandle<Cell, K, V>::KeyedHandle;

  /// In the order of their keys. Valid until the state next changes.
  const MapEntries<K, V>& entries() const { return this->column().read().entries; }

  /// Null if there is none. Valid until an entry is added or removed.
  const V* get(const K& key) const { return this->column().read().find(key); }
  bool contains(const K& key) const { return get(key) != nullptr; }

  /// Adds or replaces an entry, in logarithmic time.
  [[gnu::always_inline]] void put(K key, V value) const {
    this->column().write([&](Cell& cell, std::optional<detail::Millis> expiry) __attribute__((always_inline)) {
      if (expiry) cell.set_expiry(key, *expiry);
      if (V* const known = cell.find_again(key)) {
        *known = std::move(value);
      } else {
        cell.entries.list.insert({std::move(key), std::move(value)});
      }
    });
  }

  /// Does nothing if there is no such entry.
  void remove(const K& key) const {
    this->column().shrink([&](Cell& cell) {
      cell.forget_expiry(key);
      cell.entries.list.erase(key);
    });
  }
};

/// One value, into which add() folds each new one with `reduce(so_far, next)`.
template <class T>
class ReducingState {
 public:
  ReducingState() = default;

  /// As for a ValueState, with `reduce(so_far, next)`.
  template <class Context>
  ReducingState(Context& context, std::string_view name, std::function<T(T, const T&)> reduce,
                const std::optional<Ttl>& ttl = std::nullopt)
      : value_(context, name, ttl), reduce_(std::move(reduce)) {}

  /// Nothing before the first add(), or after clear().
  const std::optional<T>& get() const { return value_.value(); }
  bool empty() const { return value_.empty(); }
  void clear() const { value_.clear(); }

  /// The first makes no call.
  void add(T next) const {
    value_.modify(
        [&](std::optional<T>& stored) { stored = stored ? reduce_(*std::move(stored), next) : std::move(next); });
  }

 private:
  ValueState<T> value_;
  std::function<T(T, const T&)> reduce_;
};

/// An accumulator of the aggregate function `F`, which is as for aggregate(), and takes values of type `T`.
template <class T, class F>
class AggregatingState {
  using Aggregator = detail::Accumulator<T, F>;
  using Stored = Aggregator::State;

 public:
  AggregatingState() = default;

  /// As for a ValueState, with an aggregate function.
  template <class Context>
  AggregatingState(Context& context, std::string_view name, F function = {},
                   const std::optional<Ttl>& ttl = std::nullopt)
      : accumulator_(context, name, ttl), aggregator_{std::move(function)} {}

  /// Calls get_result() each time. Nothing before the first add(), or after clear().
  std::optional<typename Aggregator::Result> get() {
    if (accumulator_.empty()) return std::nullopt;
    return typename Aggregator::Result(aggregator_.function.get_result(*accumulator_.value()));
  }

  bool empty() const { return accumulator_.empty(); }
  void clear() const { accumulator_.clear(); }

  /// Makes the accumulator if there is none.
  void add(T next) {
    accumulator_.modify([&](std::optional<Stored>& stored) { detail::fold(aggregator_, stored, next); });
  }

 private:
  ValueState<Stored> accumulator_;
  Aggregator aggregator_{};
};

/// A map that is the same for all keys. Only broadcast records may change it, so that every subtask's copy stays the
/// same.
template <class K, class V>
class BroadcastState : public detail::StateHandle<detail::BroadcastColumn<K, V>, K, V> {
 public:
  BroadcastState() = default;

  /// Handles of one name, within an operator, are the same state.
  template <class Context>
  BroadcastState(Context& context, std::string_view name)
      : detail::StateHandle<detail::BroadcastColumn<K, V>, K, V>(context, name) {}

  /// In the order of their keys. Valid until the state next changes.
  const std::map<K, V>& entries() const { return this->column().entries(); }

  /// Null if there is none.
  const V* get(const K& key) const { return this->column().find(key); }

  /// Each throws Error while a keyed record or a timer is in hand, so that all copies stay the same.
  void put(K key, V value) const { this->column().to_add_to().insert_or_assign(std::move(key), std::move(value)); }
  void remove(const K& key) const { this->column().to_remove_from().erase(key); }
  void clear() const { this->column().to_remove_from().clear(); }
};

}  // namespace millrace
