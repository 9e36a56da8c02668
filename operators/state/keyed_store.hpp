#pragma once

#include <millrace/engine/base/prefetch.hpp>
#include <millrace/engine/graph/operator_factory.hpp>
#include <millrace/operators/state/hash_index.hpp>
#include <millrace/operators/state/key_scan.hpp>
#include <millrace/operators/state/timer_service.hpp>

#include <bit>

namespace millrace::detail {

/// The part of a KeyedStore that does not depend on its types, and so is compiled once.
class KeyedStoreBase {
 public:
  /// How many rows ahead an entry is fetched from memory.
  static constexpr std::size_t kLead = kColumnSlack / 2;

  std::size_t size() const { return highest_ - free_.size(); }
  KeyId highest_id() const { return highest_; }
  void reserve(std::size_t keys) { index_.reserve(keys); }

  /// For prefetching: the key that most likely has this hash, or kNoKey.
  KeyId guess(KeyHash hash) const { return index_.view().guess(hash); }

  /// Notes that the key may have nothing left, for erase_unused() to look at.
  void release(KeyId key) {
    if (!std::exchange(is_released_.to_write(key), true)) released_.push_back(key);
  }

  /// Has `save(keys)` called for every key, a few at a time between batches, and for each before it changes.
  void scan(Snapshot& snapshot, KeyScan::Save save);
  void finish_scan();

  TimerService timers;

 protected:
  /// Every entry passes through one of these two before its value or its timers change.
  void before_change(KeyId key) {
    if (scan_.active()) [[unlikely]]
      scan_.save_early({&key, 1});
  }
  void before_change(std::span<const KeyHash> hashes) {
    if (scan_.active()) [[unlikely]]
      save_early(hashes);
  }

  /// Returns an array by row, with a likely key or kNoKey for the rows [begin, end), and ids to prefetch after those.
  KeyId* guess_rows(const Batch& batch, Row begin, Row end);

  HashIndex index_;
  std::vector<KeyId> guesses_;
  KeyId highest_ = 0;
  std::vector<KeyId> free_;  // The vacant ids below highest_.
  std::vector<KeyId> released_;
  PerKey<bool> is_released_;

 private:
  void save_early(std::span<const KeyHash> hashes);

  KeyScan scan_;
};

/// All the keyed state of one subtask: for each key a `V` and its timers, and their checkpoints.
///
/// Entries lie densely behind a sparse index, and never move. Unlike a library's map, it takes the hashes that the
/// exchange has already computed, and so can prefetch for a whole batch. Threads: its subtask alone.
template <class K, class V>
class KeyedStore : public KeyedStoreBase {
 public:
  struct Entry {
    K key;
    V value;
  };

  /// An entry that may be changed until the operator's call returns. To keep one for longer, keep its id.
  struct Ref {
    Entry* operator->() const { return entry; }
    explicit operator bool() const { return id != kNoKey; }

    Entry* entry;
    KeyId id;
  };

  /// Only a store that has filled a chunk has shown that it can use huge pages.
  KeyedStore() { chunks_.emplace_back(kChunkBytes, false); }
  KeyedStore(const KeyedStore&) = delete;
  KeyedStore& operator=(const KeyedStore&) = delete;
  ~KeyedStore() { destroy_entries(); }

  /// kNoKey if it is not there. `key` may be a view of a `K`.
  KeyId find(KeyHash hash, const auto& key) const {
    return index_.view().find(hash, [&](KeyId id) { return keys_equal(at(id)->key, key); });
  }

  const Entry& read(KeyId id) const { return *at(id); }

  Ref change(KeyId id) {
    before_change(id);
    return {at(id), id};
  }

  /// Adds a key that is not yet there, with the value `make()`. The key is copied first, so `make` may move from it.
  [[gnu::noinline]] Ref insert(KeyHash hash, const auto& key, auto make) {
    const Ref entry = add(key, make);
    index_.insert(hash, entry.id);
    return entry;
  }

  /// Erases each released key that has no timer, if `is_unused(entry)`.
  void erase_unused(auto is_unused) {
    for (const KeyId id : released_) {
      is_released_.to_write(id) = false;
      if (timers.has_timer(id) || !is_unused(change(id))) continue;
      index_.erase(hash_key(at(id)->key), id);
      std::destroy_at(at(id));
      free_.push_back(id);
    }
    released_.clear();
  }

  /// Calls `visit(entry, key, row)` for rows [begin, end) of a keyed batch. If the key is new, the entry is null, and
  /// `visit` may insert it. With `kVisitIsBrief`, the loop is compiled again for each smaller size of store.
  template <bool kVisitIsBrief>
  [[gnu::always_inline]] void for_each_row(const Batch& batch, Row begin, Row end, Cursor& cursor, auto key_of,
                                           auto visit) {
    const KeyHash* const hashes = batch.columns.hashes.data();
    before_change({hashes + begin, hashes + end});
    HashIndex::View index = index_.view();
    const auto visit_row = [&](std::size_t row, auto entry_at, KeyId id = kNoKey) __attribute__((always_inline)) {
      const auto& key = key_of(row);
      const auto matches = [&](KeyId each) { return keys_equal(entry_at(each)->key, key); };
      if (id == kNoKey || !matches(id)) id = index.find(hashes[row], matches);
      visit(Ref{entry_at(id), id}, key, row);
      if (id == kNoKey) [[unlikely]]
        index = index_.view();
    };
    const auto anywhere = [this](KeyId id) { return at(id); };
    const bool is_large = highest_ >= kFitInCache;
    if constexpr (kVisitIsBrief) {
      if (highest_ + batch.size() < kChunkEntries) {
        const auto in_first_chunk = [entries = at(0)](KeyId id) { return entries + id; };
        if (!is_large) return cursor.for_each(begin, end, [&](std::size_t row) { visit_row(row, in_first_chunk); });
        return cursor.for_each(begin, end, [&](std::size_t row) {
          __builtin_prefetch(&index.home(hashes[row + 2 * kLead]));
          __builtin_prefetch(in_first_chunk(index.home(hashes[row + kLead]).key));
          visit_row(row, in_first_chunk);
        });
      }
    }
    // Beside a longer visit, it pays to look all the rows of a small store up first.
    const KeyId* const guesses = kVisitIsBrief || is_large ? nullptr : guess_rows(batch, begin, end);
    for (std::size_t row = 0; is_large && begin == 0 && row < std::min<std::size_t>(end, 2 * kLead); ++row)
      index.prefetch(hashes[row]);
    cursor.for_each(begin, end, [&](std::size_t row) __attribute__((always_inline)) {
      if (guesses == nullptr) index.prefetch(hashes[row + 2 * kLead]);
      prefetch(at(guesses != nullptr ? guesses[row + kLead] : index.guess(hashes[row + kLead])));
      visit_row(row, anywhere, guesses != nullptr ? guesses[row] : kNoKey);
    });
  }

  /// Cancels each timer that is due by `now`, earliest first, and calls `visit(entry, time)`, which may set more.
  void for_each_due(TimeDomain domain, Millis now, auto visit) {
    TimerQueue& queue = timers[domain];
    while (const KeyId id = queue.pop(now)) {
      const Ref entry = change(id);
      const Millis time = *queue.time_of(id);
      queue.cancel(id);
      visit(entry, time);
    }
  }

  /// Calls `visit(entry)` in order of arrival, if nothing has been erased. It must not change one during a scan.
  void for_each(auto visit) {
    std::vector<bool> vacant(free_.empty() ? 0 : highest_ + 1);
    for (const KeyId id : free_) vacant[id] = true;
    for (KeyId id = 1; id <= highest_; ++id) {
      if (vacant.empty() || !vacant[id]) visit(Ref{at(id), id});
    }
  }

  /// For a store that has no timers, and has released no key.
  void clear() {
    destroy_entries();
    index_ = {};
    chunks_.resize(1);
    highest_ = 0;
    guesses_.clear();
  }

  TableSize own_size() const { return {size(), index_.bytes() + highest_ * sizeof(Entry)}; }

  /// With what the entries own, which is estimated if there are more than `samples`.
  std::size_t bytes(std::size_t samples) const {
    const std::vector<KeyId> sample = index_.sample(OwnsMemory<Entry> ? std::min(samples, size()) : 0);
    std::size_t owned = 0;
    for (const KeyId id : sample) owned += heap_bytes(at(id)->key) + heap_bytes(at(id)->value);
    if (!sample.empty() && sample.size() < size()) owned = owned / sample.size() * size();
    return own_size().bytes + owned + timers.bytes();
  }

  template <bool kWithTimers>
  static Schema schema() {
    return kWithTimers ? with_timers(schema_of<std::pair<K, V>>()) : schema_of<std::pair<K, V>>();
  }

  /// Begins to save every entry as it now is, in a section with that schema.
  template <bool kWithTimers>
  void save(Snapshot& snapshot, const char* section) {
    KeyedWriter& out = snapshot.keyed({.name = section, .schema = schema<kWithTimers>()});
    scan(snapshot, [this, &out](std::span<const KeyId> ids) {
      for (std::size_t index = 0; index < ids.size(); ++index) {
        prefetch(at(ids[std::min(index + kLead, ids.size() - 1)]));
        const KeyId id = ids[index];
        if constexpr (kWithTimers) {
          out.add(at(id)->key, at(id)->value,
                  SavedTimers{{timers[TimeDomain::event].time_of(id)}, {timers[TimeDomain::processing].time_of(id)}});
        } else {
          out.add(at(id)->key, at(id)->value);
        }
      }
    });
  }

  /// Adds this subtask's keys from a section in which each had a `Saved`. `convert(saved)` makes a value of that, and
  /// may move from it.
  template <bool kWithTimers, class Saved = V>
  void restore(const Restored& restored, const char* name, auto convert) {
    using Timers = std::conditional_t<kWithTimers, SavedTimers, std::tuple<>>;
    restored.for_each_section(name, Section::Role::state, [&](const Section& section) {
      reserve(restored.own_keys(section));
      std::vector<HashIndex::Slot> slots;
      const auto visit = [&](KeyHash hash, K& key, Saved& saved, [[maybe_unused]] const Timers& times) {
        const KeyId id = add(std::move(key), [&]() -> V { return convert(saved); }).id;
        slots.push_back({hash, id});
        if constexpr (kWithTimers) {
          if (times.first.time) timers[TimeDomain::event].set(id, *times.first.time);
          if (times.second.time) timers[TimeDomain::processing].set(id, *times.second.time);
          if (!timers.has_timer(id)) release(id);
        }
      };
      restored.for_each_key<K, Saved, Timers>(section, KeyedStore<K, Saved>::template schema<kWithTimers>(), visit,
                                              [&] { index_.insert_all(std::exchange(slots, {})); });
    });
  }

 private:
  static constexpr std::size_t kChunkEntries = std::bit_ceil(Pages::kHugePage / sizeof(Entry) + 1);
  static constexpr std::size_t kChunkBytes = kChunkEntries * sizeof(Entry);
  static constexpr std::size_t kFitInCache = (256 << 10) / sizeof(Entry);

  Entry* at(KeyId id) const { return chunks_[id / kChunkEntries].template as<Entry>() + id % kChunkEntries; }

  template <class Key>
  [[gnu::always_inline]] Ref add(Key&& key, auto make) {
    const KeyId id = free_.empty() ? highest_ + 1 : free_.back();
    if (id / kChunkEntries == chunks_.size()) chunks_.emplace_back(kChunkBytes, true);
    auto* const entry = new (at(id)) Entry{K(std::forward<Key>(key)), make()};
    if (free_.empty()) {
      highest_ = id;
    } else {
      free_.pop_back();
    }
    return {entry, id};
  }

  void destroy_entries() {
    if constexpr (OwnsMemory<Entry>) for_each([](Ref entry) { std::destroy_at(entry.entry); });
  }

  std::vector<Pages> chunks_;
};

}  // namespace millrace::detail
