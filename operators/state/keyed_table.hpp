#pragma once

#include <millrace/engine/base/owned_bytes.hpp>
#include <millrace/engine/batch/cursor.hpp>
#include <millrace/engine/checkpoint/restored.hpp>
#include <millrace/engine/checkpoint/snapshot.hpp>
#include <millrace/engine/graph/operator_factory.hpp>
#include <millrace/engine/runtime/operator.hpp>
#include <millrace/operators/state/hash_index.hpp>
#include <millrace/operators/state/key_scan.hpp>

#include <bit>
#include <vector>

namespace millrace::detail {

/// A value for each key of one subtask. Entries lie densely, in order of arrival, behind a sparse index, and never
/// move.
///
/// Unlike a library's map, it takes the hashes that the exchange has already computed, and so can prefetch for a whole
/// batch. Threads: its subtask alone.
template <class K, class V>
class KeyedTable {
 public:
  using Position = HashIndex::Position;

  struct Entry {
    K key;
    V value;
  };

  /// Only a table that has filled a chunk has shown that it can use huge pages.
  KeyedTable() { chunks_.emplace_back(kChunkBytes, false); }
  KeyedTable(const KeyedTable&) = delete;
  KeyedTable& operator=(const KeyedTable&) = delete;
  ~KeyedTable() {
    if constexpr (OwnsMemory<Entry>) for_each([](Entry& entry) { entry.~Entry(); });
  }

  /// `key` may be a view of a `K`.
  template <class Probe>
  Entry* find(KeyHash hash, const Probe& key) const {
    return find(index_.view(), hash, key, [this](Position position) { return at(position); });
  }

  /// Adds a key that is not yet there, with the value `make()`. The key is copied first, so `make` may move from it.
  template <class Probe, class Make>
  [[gnu::noinline]] Entry& insert(KeyHash hash, const Probe& key, Make&& make) {
    const Position position = next_position();
    Entry& entry = add(key, make);
    index_.insert(hash, position);
    return entry;
  }

  /// Its place goes to the next key that is inserted.
  void erase(Entry& entry) {
    const KeyHash hash = hash_key(entry.key);
    index_.view().find(hash, [&](Position position) {
      if (at(position) == &entry) free_.push_back(position);
      return at(position) == &entry ? &entry : nullptr;
    });
    index_.erase(hash, free_.back());
    entry.~Entry();
  }

  Position next_position() const { return free_.empty() ? size_ + 1 : free_.back(); }
  Entry* at(Position position) const {
    return chunks_[position / kChunkEntries].template as<Entry>() + position % kChunkEntries;
  }
  std::size_t size() const { return size_ - free_.size(); }

  TableSize own_size() const { return {size(), index_.bytes() + size_ * sizeof(Entry)}; }

  /// With what the entries own, which is estimated if there are more than `samples`.
  std::size_t bytes([[maybe_unused]] std::size_t samples) const {
    std::size_t owned = 0;
    if constexpr (OwnsMemory<Entry>) {
      const auto weigh = [&owned](const Entry& entry) { owned += heap_bytes(entry.key) + heap_bytes(entry.value); };
      if (size_ <= samples) {
        for_each(weigh);
      } else if (const std::vector<Position> sample = index_.sample(samples); !sample.empty()) {
        for (const Position position : sample) weigh(*at(position));
        owned = owned / sample.size() * size();
      }
    }
    return own_size().bytes + owned;
  }

  /// Looks up rows [begin, end) of a keyed batch by `key_of(row)`, and calls `on_known(entry, row)` or `on_new(key,
  /// hash, row)`. Both may erase, and the second may insert.
  template <class KeyOf, class OnKnown, class OnNew>
  [[gnu::always_inline]] void for_each_row(const Batch& batch, Row begin, Row end, Cursor& cursor, KeyOf key_of,
                                           OnKnown on_known, OnNew on_new) {
    const KeyHash* const hashes = batch.columns.hashes.data();
    const std::size_t rows = batch.size();
    HashIndex::View index = index_.view();
    if (scan_.active()) [[unlikely]]
      scan_.save_early(index, {hashes + begin, hashes + end});
    const auto visit = [&](std::size_t row, auto entry_at) __attribute__((always_inline)) {
      const auto& key = key_of(row);
      if (Entry* const entry = find(index, hashes[row], key, entry_at)) [[likely]]
        return on_known(*entry, row);
      on_new(key, hashes[row], row);
      index = index_.view();
    };
    if (size_ + rows < kChunkEntries) {
      Entry* const entries = at(0);
      const auto entry_at = [entries](Position position) { return entries + position; };
      if (size_ < kFitsInCache) return cursor.for_each(begin, end, [&](std::size_t row) { visit(row, entry_at); });
      // The index is still sparse, and a miss costs less than a careful guess.
      return cursor.for_each(begin, end, [&](std::size_t row) {
        __builtin_prefetch(&index.home(hashes[row + 2 * kLead]));
        __builtin_prefetch(entries + index.home(hashes[row + kLead]).position);
        visit(row, entry_at);
      });
    }
    for (std::size_t row = 0; begin == 0 && row < std::min(rows, 2 * kLead); ++row) index.prefetch(hashes[row]);
    cursor.for_each(begin, end, [&](std::size_t row) {
      index.prefetch(hashes[row + 2 * kLead]);
      const Entry* const likely = at(index.guess(hashes[row + kLead]));
      __builtin_prefetch(likely);
      if constexpr (64 % sizeof(Entry) != 0) __builtin_prefetch(reinterpret_cast<const char*>(likely + 1) - 1);
      visit(row, [this](Position position) { return at(position); });
    });
  }

  /// In order of arrival, if nothing has been erased.
  template <class Visit>
  void for_each(Visit&& visit) const {
    std::vector<bool> vacant(free_.empty() ? 0 : size_ + 1);
    for (const Position position : free_) vacant[position] = true;
    for (Position position = 1; position <= size_; ++position) {
      if (vacant.empty() || !vacant[position]) visit(*at(position));
    }
  }

  /// Leaves the table empty.
  void clear() {
    if constexpr (OwnsMemory<Entry>) for_each([](Entry& entry) { entry.~Entry(); });
    index_ = {};
    chunks_.resize(1);
    size_ = 0;
    free_.clear();
  }

  static StateSpec::SectionSpec saved_as(std::string name) {
    return {std::move(name), schema_of<std::pair<K, V>>, true};
  }

  /// Begins to save every entry as it now is, in the section that saved_as() describes.
  void save(Snapshot& snapshot, const char* name) {
    KeyedWriter& out = snapshot.keyed({.name = name, .schema = schema_of<std::pair<K, V>>()});
    scan(snapshot, [&out](const Entry& entry) { out.add(entry.key, entry.value); });
  }

  /// Has `visit(entry)` called for every entry before it changes. for_each_row() sees to that for the entries that it
  /// visits. For any other, call before_changing().
  template <class Visit>
  void scan(Snapshot& snapshot, const Visit& visit) {
    if (!snapshot.needs_keys()) return;
    scan_.begin(size_, free_, [this, visit](std::span<const Position> positions) {
      for (std::size_t index = 0; index < positions.size(); ++index) {
        __builtin_prefetch(at(positions[std::min(index + kLead, positions.size() - 1)]));
        visit(*at(positions[index]));
      }
    });
    snapshot.continue_with([this] { return scan_.advance(); });
  }

  void before_changing(const Entry& entry) {
    if (!scan_.active()) [[likely]]
      return;
    const KeyHash hash = hash_key(entry.key);
    scan_.save_early(index_.view(), {&hash, 1});
  }

  void finish_scan() {
    while (scan_.advance()) {
    }
  }

  /// Adds this subtask's keys from that section, and calls `added(entry)` for each.
  template <class Added>
  void restore(const Restored& restored, std::string_view name, Added added) {
    restored.for_each_section(name, Section::Role::state, [&](const Section& section) {
      reserve(restored.own_keys(section));
      std::vector<HashIndex::Slot> slots;
      const auto visit = [&](KeyHash hash, K&& key, V&& value) {
        slots.push_back({hash, next_position()});
        added(add(std::move(key), [&value] { return std::move(value); }));
      };
      restored.for_each_key<K, V>(section, visit, [&] {
        index_.insert_all(slots);
        slots.clear();
      });
    });
  }

  void reserve(std::size_t keys) { index_.reserve(keys); }

 private:
  static constexpr std::size_t kChunkEntries = std::bit_ceil(Pages::kHugePage / sizeof(Entry) + 1);
  static constexpr std::size_t kFitsInCache = (256 << 10) / sizeof(Entry);
  static constexpr std::size_t kChunkBytes = kChunkEntries * sizeof(Entry);
  static constexpr std::size_t kLead = kColumnSlack / 2;

  template <class Probe, class EntryAt>
  [[gnu::always_inline]] static Entry* find(HashIndex::View index, KeyHash hash, const Probe& key, EntryAt entry_at) {
    return index.find(hash, [&](Position position) {
      Entry* const entry = entry_at(position);
      return keys_equal(entry->key, key) ? entry : nullptr;
    });
  }

  template <class Key, class Make>
  [[gnu::always_inline]] Entry& add(Key&& key, Make&& make) {
    const Position position = next_position();
    if (position / kChunkEntries == chunks_.size()) chunks_.emplace_back(kChunkBytes, true);
    Entry& entry = *new (at(position)) Entry{K(std::forward<Key>(key)), make()};
    if (free_.empty()) {
      size_ = position;
    } else {
      free_.pop_back();
    }
    return entry;
  }

  HashIndex index_;
  std::vector<Pages> chunks_;
  Position size_ = 0;  // The highest position in use.
  std::vector<Position> free_;
  KeyScan scan_;
};

}  // namespace millrace::detail
