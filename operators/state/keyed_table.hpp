#pragma once

#include <millrace/engine/core/owned_bytes.hpp>
#include <millrace/engine/runtime/cursor.hpp>
#include <millrace/operators/state/hash_index.hpp>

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
  struct Entry {
    K key;
    V value;
  };

  KeyedTable() = default;
  KeyedTable(const KeyedTable&) = delete;
  KeyedTable& operator=(const KeyedTable&) = delete;
  ~KeyedTable() {
    if constexpr (OwnsMemory<Entry>) for_each([](Entry& entry) { entry.~Entry(); });
  }

  /// `key` may be a view of a `K`.
  template <class Probe>
  [[gnu::always_inline]] Entry* find(KeyHash hash, const Probe& key) const {
    return index_.find(hash, [&](Position position) {
      Entry* const entry = at(position);
      return keys_equal(entry->key, key) ? entry : nullptr;
    });
  }

  /// Adds a key that is not yet there, with the value `make()`. The key is copied first, so `make` may move from it.
  template <class Probe, class Make>
  [[gnu::noinline]] Entry& insert(KeyHash hash, const Probe& key, Make&& make) {
    const Position position = size_ + 1;
    // Only a table that has filled a chunk has shown that it can use huge pages.
    if (position / kChunkEntries == chunks_.size())
      chunks_.emplace_back(kChunkEntries * sizeof(Entry), !chunks_.empty());
    Entry& entry = *new (at(position)) Entry{K(key), make()};
    size_ = position;
    index_.insert(hash, position);
    return entry;
  }

  /// Calls `visit(row, hash)` for each row of a keyed batch, having asked for the entries of the rows ahead.
  template <class Visit>
  [[gnu::always_inline]] void for_each_row(const Batch& batch, Cursor& cursor, Visit&& visit) const {
    const KeyHash* const hashes = batch.columns.hashes.data();
    const Row rows = batch.size();
    const Row prefetch_below = size_ > kFitsInCache && rows > 2 * kLead ? rows - 2 * kLead : 0;
    if (size_ > kFitsInCache) {
      for (Row row = 0; row < std::min(rows, 2 * kLead); ++row) index_.prefetch(hashes[row]);
    }
    cursor.for_each(rows, [&](Row row) {
      if (row < prefetch_below) {
        index_.prefetch(hashes[row + 2 * kLead]);
        const Entry* const likely = at(index_.guess(hashes[row + kLead]));
        __builtin_prefetch(likely);
        if constexpr (64 % sizeof(Entry) != 0) __builtin_prefetch(reinterpret_cast<const char*>(likely + 1) - 1);
      }
      visit(row, hashes[row]);
    });
  }

  /// In order of arrival.
  template <class Visit>
  void for_each(Visit&& visit) {
    for (Position position = 1; position <= size_; ++position) visit(*at(position));
  }

 private:
  using Position = HashIndex::Position;

  static constexpr std::size_t kChunkEntries = std::bit_ceil(Pages::kHugePage / sizeof(Entry) + 1);
  static constexpr std::size_t kFitsInCache = (128 << 10) / sizeof(Entry);
  static constexpr Row kLead = 16;

  Entry* at(Position position) const {
    return chunks_[position / kChunkEntries].template as<Entry>() + position % kChunkEntries;
  }

  HashIndex index_;
  std::vector<Pages> chunks_;
  Position size_ = 0;
};

}  // namespace millrace::detail
