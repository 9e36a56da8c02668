#pragma once

// What each kind of state keeps for one key, and the column that holds those.

#include <millrace/operators/state/entry_cache.hpp>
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

  MILLRACE_SAVED_FIELDS(ValueCell, value, expiry)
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

  MILLRACE_SAVED_FIELDS(ListCell, items, expiries)
};

template <class K, class V>
struct MapCell {
  struct Expiries {
    std::map<K, Millis> by_key;
    std::set<std::pair<Millis, K>> by_time;

    MILLRACE_SAVED_FIELDS(Expiries, by_key, by_time)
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

  MILLRACE_SAVED_FIELDS(MapCell, entries, expiries)
};

template <class Cell>
struct CacheFor {};

template <class K, class V>
struct CacheFor<MapCell<K, V>> : EntryCache<K, V> {};

template <class Cell>
class CellColumn final : public KeyedColumn {
 public:
  CellColumn(KeyedState& state, std::string_view name, std::optional<Ttl> ttl)
      : KeyedColumn(name, ttl), state_(state) {}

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
    if (read().empty()) return;
    ++removals_;
    edit(change);
  }

  /// For a map. Null if there is no such entry.
  auto* find(const auto& key) { return cache_.find(read().entries, key, removals_); }

  void clear() { shrink(reset); }

  void reach(KeyPlace place) override { cells_.reach(place); }
  std::size_t bytes(std::size_t samples) const override { return cells_.bytes(samples); }

  std::optional<Millis> expire(Millis now) override {
    std::optional<Millis> next;
    shrink([&](Cell& cell) { next = cell.expire(now); });
    return next;
  }

  Section section() const override { return section_of(*this, true, schema_of<Cell>()); }
  std::unique_ptr<StateColumn> blank(KeyedState& state) const override {
    return std::make_unique<CellColumn>(state, name, ttl);
  }
  const void* value_at(KeyPlace place) const override { return cells_[place].empty() ? nullptr : &cells_[place]; }
  void encode_value(const void* value, Encoder& out) const override { encode(out, *static_cast<const Cell*>(value)); }
  void decode_value(KeyPlace place, Decoder& in) override { cells_[place] = decode<Cell>(in); }
  void move_value(KeyPlace place, void* value) override { cells_[place] = std::move(*static_cast<Cell*>(value)); }

 private:
  template <class Change>
  [[gnu::always_inline]] void edit(Change&& change) {
    Cell& cell = cells_[state_.place()];
    const bool was_empty = cell.empty();
    change(cell);
    if (cell.empty() == was_empty) [[likely]]
      return;
    state_.count_value(was_empty);
    if (!was_empty) reset(cell);
  }

  /// Also frees the memory that an empty cell may still have. Inlined, it draws a false warning from GCC 16.
  [[gnu::noinline]] static void reset(Cell& cell) {
    std::destroy_at(&cell);
    std::construct_at(&cell);
  }

  KeyedState& state_;
  Places<Cell> cells_;
  std::uint64_t removals_ = 0;
  [[no_unique_address]] CacheFor<Cell> cache_;
};

template <class K, class V>
class BroadcastColumn final : public SharedColumn {
  using Entries = std::map<K, V>;

 public:
  BroadcastColumn(KeyedState& state, std::string_view name, std::optional<Ttl> ttl)
      : SharedColumn(name, ttl), state_(state) {
    if constexpr (!Copyable<Entries>) state.pin("its broadcast state cannot be copied. Keep values that can");
  }

  std::size_t bytes(std::size_t /*samples*/) const override { return heap_bytes(entries_); }
  Section section() const override { return section_of(*this, false, schema_of<Entries>()); }
  std::unique_ptr<StateColumn> blank(KeyedState& other) const override {
    return std::make_unique<BroadcastColumn>(other, name, ttl);
  }
  const void* value() const override { return &entries_; }
  void encode_value(Encoder& out) const override { encode(out, entries_); }
  void decode_value(Decoder& in) override { replace(decode<Entries>(in)); }
  void copy_value([[maybe_unused]] const void* other) override {
    if constexpr (Copyable<Entries>) {
      replace(Entries(*static_cast<const Entries*>(other)));
    } else {
      throw Error("broadcast state {} cannot be copied, as a rescale needs.", excerpt(name));
    }
  }

  const Entries& entries() const { return entries_; }
  V* find(const K& key) { return cache_.find(entries_, key, removals_); }

  /// Each throws Error while a keyed record is being handled.
  Entries& to_add_to() {
    state_.require_broadcast_side();
    return entries_;
  }

  Entries& to_remove_from() {
    ++removals_;
    return to_add_to();
  }

 private:
  void replace(Entries entries) {
    ++removals_;
    entries_ = std::move(entries);
  }

  KeyedState& state_;
  Entries entries_;
  std::uint64_t removals_ = 0;
  EntryCache<K, V> cache_;
};

}  // namespace millrace::detail
