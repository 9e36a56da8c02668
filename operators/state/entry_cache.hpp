#pragma once

#include <millrace/engine/base/key.hpp>

#include <map>
#include <vector>

namespace millrace::detail {

/// Remembers where entries of std::maps were found. A search of a tree guesses wrong at about every other level.
///
/// It serves keys whose order is known to agree with their hash, and searches for any other.
template <class K, class V>
class EntryCache {
 public:
  /// Null if there is none. `removals` must have changed whenever one of the maps has lost an entry, or has moved.
  [[gnu::always_inline]] V* find(const std::map<K, V>& entries, const K& key, std::uint64_t removals) {
    if constexpr (std::integral<K> || std::is_enum_v<K> || std::same_as<K, std::string> ||
                  std::same_as<K, CompactString>) {
      Slot& slot = slots_[(wide_hash(key) + reinterpret_cast<std::uintptr_t>(&entries) * kSpread) >> shift_];
      if (slot.entries == &entries && slot.removals == removals && keys_equal(slot.entry->first, key)) [[likely]]
        return &slot.entry->second;
      Entry* const entry = search(entries, key);
      if (entry != nullptr) remember(slot, {&entries, entry, removals});
      return entry != nullptr ? &entry->second : nullptr;
    } else {
      Entry* const entry = search(entries, key);
      return entry != nullptr ? &entry->second : nullptr;
    }
  }

 private:
  using Entry = std::pair<const K, V>;

  struct Slot {
    const std::map<K, V>* entries = nullptr;
    Entry* entry = nullptr;
    std::uint64_t removals = 0;
  };

  static constexpr std::uint64_t kSpread = 0x9E3779B97F4A7C15;
  static constexpr std::size_t kMostSlots = 1 << 17;

  static Entry* search(const std::map<K, V>& entries, const K& key) {
    const auto found = entries.find(key);
    return found == entries.end() ? nullptr : const_cast<Entry*>(&*found);
  }

  /// It grows for as long as entries keep pushing one another out.
  void remember(Slot& slot, const Slot& found) {
    evictions_ += slot.entry != nullptr && slot.removals == found.removals ? 1 : 0;
    slot = found;
    if (evictions_ < slots_.size() || slots_.size() == kMostSlots) return;
    slots_.assign(2 * slots_.size(), {});
    --shift_;
    evictions_ = 0;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  int shift_ = 60;
  std::size_t evictions_ = 0;
};

}  // namespace millrace::detail
