#pragma once

#include <millrace/engine/base/key.hpp>

#include <map>
#include <vector>

namespace millrace::detail {

/// Remembers where the entries of a std::map were found. A search of a tree guesses wrong at about every other level.
///
/// It serves keys whose order is known to agree with their hash, and searches for any other.
template <class K, class V>
class EntryCache {
 public:
  /// Null if there is none.
  [[gnu::always_inline]] const V* find(const std::map<K, V>& entries, const K& key) {
    if constexpr (kServes) {
      const Slot& slot = slots_[wide_hash(key) >> shift_];
      if (slot.era == era_ && keys_equal(slot.entry->first, key)) [[likely]]
        return &slot.entry->second;
    }
    return search(entries, key);
  }

  /// Call it whenever the map loses an entry.
  void forget() { ++era_; }

 private:
  struct Slot {
    const std::pair<const K, V>* entry = nullptr;
    std::uint64_t era = 0;
  };

  static constexpr bool kServes =
      std::integral<K> || std::is_enum_v<K> || std::same_as<K, std::string> || std::same_as<K, CompactString>;
  static constexpr std::size_t kMostSlots = 1 << 17;

  [[gnu::noinline]] const V* search(const std::map<K, V>& entries, const K& key) {
    const auto found = entries.find(key);
    if (found == entries.end()) return nullptr;
    if constexpr (kServes) {
      // It grows for as long as entries keep pushing one another out.
      if (slots_[wide_hash(key) >> shift_].era == era_ && ++evictions_ >= slots_.size() && slots_.size() < kMostSlots) {
        slots_.assign(2 * slots_.size(), {});
        --shift_;
      }
      slots_[wide_hash(key) >> shift_] = {&*found, era_};
    }
    return &found->second;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  int shift_ = 60;
  std::uint64_t era_ = 1;
  std::size_t evictions_ = 0;
};

}  // namespace millrace::detail
