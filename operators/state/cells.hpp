#pragma once

// What each kind of state keeps for one key. A cell with a Ttl that is not empty() has next_due(), when
// some of it expires, and expire(now), which is called from then on.

#include <millrace/operators/state/map_entries.hpp>
#include <millrace/operators/state/timer_service.hpp>
#include <millrace/operators/time/timer_set.hpp>

namespace millrace::detail {

template <class T>
struct ValueCell {
  bool empty() const { return !value; }
  Millis next_due() const { return expiry; }
  void expire(Millis /*now*/) { value.reset(); }
  friend std::size_t owned_bytes(const ValueCell& cell) { return heap_bytes(cell.value); }

  std::optional<T> value;
  Millis expiry = 0;

  MILLRACE_SAVED_FIELDS(ValueCell, value, expiry)
};

template <class T>
struct ListCell {
  bool empty() const { return items.empty(); }
  Millis next_due() const { return expiries[0]; }

  /// An element never expires before one that is ahead of it.
  void expire(Millis now) {
    std::size_t count = 0;
    while (count < expiries.size() && expiries[count] <= now) ++count;
    items.drop_front(count);
    expiries.drop_front(count);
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
  Millis next_due() const { return expiries->by_time.begin()->first; }

  /// Null if there is no such entry.
  [[gnu::always_inline]] V* find(const K& key) const {
    std::pair<K, V>* const entry = entries.list.find(key, &last_found);
    return entry != nullptr ? &entry->second : nullptr;
  }

  /// Like find(), and quicker for the key that was last looked for, as when an entry is read and then written.
  [[gnu::always_inline]] V* find_again(const K& key) {
    if (const std::span head = entries.list.head(0); last_found < head.size()) {
      const std::less<K> less;
      if (!less(head[last_found].first, key) && !less(key, head[last_found].first)) return &head[last_found].second;
    }
    return find(key);
  }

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

  void expire(Millis now) {
    while (!empty() && next_due() <= now) {
      const K key = expiries->by_time.begin()->second;
      forget_expiry(key);
      entries.list.erase(key);
    }
  }

  friend std::size_t owned_bytes(const MapCell& cell) { return heap_bytes(cell.entries) + heap_bytes(cell.expiries); }

  MapEntries<K, V> entries;
  std::unique_ptr<Expiries> expiries;
  mutable std::size_t last_found = 0;

  MILLRACE_SAVED_FIELDS(MapCell, entries, expiries)
};

/// The timers that a process function has registered for one key, in one domain.
struct TimerCell {
  bool empty() const { return !timers.first(); }
  Millis next_due() const { return *timers.first(); }
  static void expire(Millis /*now*/) {}
  friend std::size_t owned_bytes(const TimerCell& cell) { return owned_bytes(cell.timers); }

  TimerSet timers;
  SavedTimer booking;  ///< Checkpoints have this field. It is not read, since it follows from the key's cells.

  MILLRACE_SAVED_FIELDS(TimerCell, timers, booking)
};

}  // namespace millrace::detail
