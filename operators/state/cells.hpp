#pragma once

// What each kind of state keeps for one key, and the column that holds those.

#include <millrace/operators/state/fifo.hpp>
#include <millrace/operators/state/keyed_state.hpp>

#include <map>
#include <set>

namespace millrace::detail {

template <class T>
struct ValueCell {
  bool empty() const { return !value; }

  std::optional<Millis> expire(Millis now) {
    if (expiry <= now) value.reset();
    return value ? std::optional(expiry) : std::nullopt;
  }

  friend std::size_t owned_bytes(const ValueCell& cell) { return heap_bytes(cell.value); }

  std::optional<T> value;
  Millis expiry = 0;
};

template <class T>
struct ListCell {
  bool empty() const { return items.empty(); }

  /// An element never expires before one that is ahead of it.
  std::optional<Millis> expire(Millis now) {
    std::size_t count = 0;
    while (count < expiries.size() && expiries[count] <= now) ++count;
    items.drop_front(count);
    expiries.drop_front(count);
    return expiries.empty() ? std::nullopt : std::optional(expiries[0]);
  }

  friend std::size_t owned_bytes(const ListCell& cell) { return heap_bytes(cell.items) + heap_bytes(cell.expiries); }

  Fifo<T> items;
  Fifo<Millis> expiries;
};

template <class K, class V>
struct MapCell {
  struct Expiries {
    std::map<K, Millis> by_key;
    std::set<std::pair<Millis, K>> by_time;
  };

  bool empty() const { return entries.empty(); }

  void set_expiry(const K& key, Millis time) {
    if (!expiries) expiries = std::make_unique<Expiries>();
    forget_expiry(key);
    expiries->by_key.emplace(key, time);
    expiries->by_time.emplace(time, key);
  }

  void forget_expiry(const K& key) {
    if (!expiries) return;
    if (auto known = expiries->by_key.extract(key)) expiries->by_time.erase({known.mapped(), std::move(known.key())});
  }

  std::optional<Millis> expire(Millis now) {
    while (expiries && !expiries->by_time.empty()) {
      const auto [time, key] = *expiries->by_time.begin();
      if (time > now) return time;
      forget_expiry(key);
      entries.erase(key);
    }
    return std::nullopt;
  }

  friend std::size_t owned_bytes(const MapCell& cell) { return heap_bytes(cell.entries) + heap_bytes(cell.expiries); }

  std::map<K, V> entries;
  std::unique_ptr<Expiries> expiries;
};

template <class Cell>
class CellColumn final : public StateColumn {
 public:
  CellColumn(KeyedState& state, std::string_view name, std::optional<Ttl> ttl)
      : StateColumn(name, ttl), state_(state) {}

  const Cell& read() const { return cells_[state_.place()]; }

  /// Calls `change(cell, expiry)`. What it writes expires then, if at all.
  template <class Change>
  [[gnu::always_inline]] void write(Change&& change) {
    state_.place_to_write();
    const std::optional<Millis> expiry = ttl ? std::optional(state_.book_expiry(*ttl)) : std::nullopt;
    edit([&](Cell& cell) { change(cell, expiry); });
  }

  /// For a change that only takes something away.
  template <class Change>
  void shrink(Change&& change) {
    if (!read().empty()) edit(change);
  }

  void clear() {
    shrink([](Cell& cell) { cell = Cell(); });
  }

  void reach(KeyPlace place) override { cells_.reach(place); }
  std::size_t bytes() const override { return cells_.bytes(); }

  std::optional<Millis> expire(Millis now) override {
    std::optional<Millis> next;
    shrink([&](Cell& cell) { next = cell.expire(now); });
    return next;
  }

 private:
  template <class Change>
  [[gnu::always_inline]] void edit(Change&& change) {
    Cell& cell = cells_[state_.place()];
    const bool was_empty = cell.empty();
    change(cell);
    if (cell.empty() == was_empty) [[likely]]
      return;
    state_.count_value(was_empty);
    if (!was_empty) cell = Cell();
  }

  KeyedState& state_;
  Places<Cell> cells_;
};

template <class K, class V>
class BroadcastColumn final : public StateColumn {
 public:
  BroadcastColumn(KeyedState& state, std::string_view name, std::optional<Ttl> ttl)
      : StateColumn(name, ttl), state(state) {}

  std::size_t bytes() const override { return heap_bytes(entries); }

  KeyedState& state;
  std::map<K, V> entries;
};

}  // namespace millrace::detail
