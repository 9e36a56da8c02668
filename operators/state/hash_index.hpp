#pragma once

#include <millrace/engine/base/key.hpp>
#include <millrace/engine/base/pages.hpp>
#include <millrace/operators/state/per_key.hpp>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace millrace::detail {

/// Finds a table's entries by their keys' hashes, with linear probing. It holds no keys, so it is compiled once.
///
/// While it fits in the cache it is kept very sparse, because a second probe is a mispredicted branch. It grows without
/// a pause: each insertion copies a few slots into the next, larger array, and lookups use this one until that is done.
class HashIndex {
 public:
  struct Slot {
    KeyHash hash;
    KeyId key;  ///< kNoKey if the slot is vacant.
  };

  /// Beyond this many slots it is dense, and grows at a gentler pace.
  static constexpr std::size_t kLargeCapacity = 1 << 18;

  /// What a lookup needs, small enough for a loop to keep in registers. It is valid until the next insertion.
  struct View {
    const Slot& home(KeyHash hash) const { return slots[hash & mask]; }

    /// Asks for the slots that guess() reads.
    [[gnu::always_inline]] void prefetch(KeyHash hash) const {
      __builtin_prefetch(&home(hash));
      if (mask >= kLargeCapacity) __builtin_prefetch(&home(hash + 2));
    }

    /// The key that most likely has this hash, or kNoKey. It has no branch that a processor would guess wrong.
    [[gnu::always_inline]] KeyId guess(KeyHash hash) const {
      if (mask < kLargeCapacity) return home(hash).key;
      const auto if_match = [hash](Slot slot) { return slot.key & -static_cast<KeyId>(slot.hash == hash); };
      return std::max({if_match(home(hash)), if_match(home(hash + 1)), if_match(home(hash + 2))});
    }

    /// The first key with this hash for which `matches(key)` holds, or kNoKey.
    [[gnu::always_inline]] KeyId find(KeyHash hash, auto matches) const {
      for (KeyHash at = hash;; ++at) {
        const Slot slot = home(at);
        if (slot.key == kNoKey) [[unlikely]]
          return kNoKey;
        if (slot.hash == hash && matches(slot.key)) [[likely]]
          return slot.key;
      }
    }

    const Slot* slots;
    std::uint32_t mask;
  };

  HashIndex();

  View view() const { return {current_.slots, current_.mask}; }

  void insert(KeyHash hash, KeyId key);
  void erase(KeyHash hash, KeyId key);

  /// While it is empty: makes room for that many entries.
  void reserve(std::size_t entries);

  /// Faster than one by one.
  void insert_all(std::span<const Slot> slots);

  /// All the keys if there are no more than `count`. Otherwise up to that many, in a time that depends on it alone.
  std::vector<KeyId> sample(std::size_t count) const;

  std::size_t bytes() const { return (current_.capacity() + (copied_ > 0 ? next_.capacity() : 0)) * sizeof(Slot); }

 private:
  struct Array {
    Array() = default;
    explicit Array(std::size_t capacity);

    /// Returns where the slot went.
    std::uint32_t put(Slot slot) const;

    /// Closes the gap by moving later slots back, and calls `on_move(slot, from, to)` for each. Returns where it was.
    template <class OnMove>
    std::uint32_t remove(Slot slot, OnMove on_move) const;

    std::size_t capacity() const { return std::size_t{mask} + 1; }

    Pages pages;
    Slot* slots = nullptr;
    std::uint32_t mask = 0;
  };

  void grow_a_little();

  Array current_;
  Array next_;
  std::size_t copied_ = 0;  // The slots of current_ below this one are in next_ too.
  std::size_t size_ = 0;
  std::size_t inserts_ = 0;
  std::size_t grow_at_;
};

}  // namespace millrace::detail
