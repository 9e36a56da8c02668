#include <millrace/operators/state/hash_index.hpp>

#include <millrace/engine/base/error.hpp>

#include <algorithm>
#include <span>

namespace millrace::detail {
namespace {

constexpr std::size_t kFirstCapacity = 512;
constexpr std::size_t kLargestCapacity = std::size_t{1} << 32;
constexpr std::size_t kSlotsCopiedAtOnce = 256;

/// How many lookups ahead a slot is fetched from memory.
constexpr std::size_t kSlotLead = 32;

/// A large index grows at a gentler pace, since the memory that it touches may be slow to come.
constexpr std::size_t kInsertsForEachLargeCopy = 16;

std::size_t most_entries(std::size_t capacity) {
  if (capacity <= (1 << 14)) return capacity / 16;
  if (capacity <= HashIndex::kLargeCapacity) return capacity / 6;
  return capacity / 8 * 5;
}

}  // namespace

HashIndex::Array::Array(std::size_t capacity)
    : pages(capacity * sizeof(Slot), capacity * sizeof(Slot) >= Pages::kHugePage),
      slots(pages.as<Slot>()),
      mask(static_cast<std::uint32_t>(capacity - 1)) {}

std::uint32_t HashIndex::Array::put(Slot slot) const {
  std::uint32_t at = slot.hash & mask;
  while (slots[at].key != 0) at = (at + 1) & mask;
  slots[at] = slot;
  return at;
}

HashIndex::HashIndex() : current_(kFirstCapacity), grow_at_(most_entries(kFirstCapacity)) {}

void HashIndex::insert(KeyHash hash, KeyId key) {
  const bool grows = ++size_ > grow_at_ || copied_ > 0;
  if (grows && (current_.capacity() <= kLargeCapacity || ++inserts_ % kInsertsForEachLargeCopy == 0)) grow_a_little();
  if (current_.put({hash, key}) < copied_) next_.put({hash, key});
}

void HashIndex::reserve(std::size_t entries) {
  std::size_t capacity = current_.capacity();
  while (most_entries(capacity) < entries && capacity < kLargestCapacity) capacity *= 2;
  if (size_ > 0 || copied_ > 0 || capacity == current_.capacity()) return;
  current_ = Array(capacity);
  grow_at_ = most_entries(capacity);
}

void HashIndex::insert_all(std::span<const Slot> slots) {
  for (std::size_t at = 0; at < slots.size(); ++at) {
    __builtin_prefetch(&view().home(slots[std::min(at + kSlotLead, slots.size() - 1)].hash));
    insert(slots[at].hash, slots[at].key);
  }
}

template <class OnMove>
std::uint32_t HashIndex::Array::remove(Slot slot, OnMove on_move) const {
  std::uint32_t gap = slot.hash & mask;
  while (slots[gap].key != slot.key) gap = (gap + 1) & mask;
  const std::uint32_t found = gap;
  for (std::uint32_t at = (gap + 1) & mask; slots[at].key != 0; at = (at + 1) & mask) {
    if (((at - slots[at].hash) & mask) < ((at - gap) & mask)) continue;  // Its home is after the gap.
    slots[gap] = slots[at];
    on_move(slots[at], at, gap);
    gap = at;
  }
  slots[gap] = {};
  return found;
}

void HashIndex::erase(KeyHash hash, KeyId key) {
  --size_;
  const auto remove_from_next = [this](Slot slot) {
    next_.remove(slot, [](Slot /*moved*/, std::uint32_t /*from*/, std::uint32_t /*to*/) {});
  };
  const std::uint32_t found = current_.remove({hash, key}, [&](Slot moved, std::uint32_t from, std::uint32_t to) {
    if (from >= copied_ && to < copied_) next_.put(moved);
    if (from < copied_ && to >= copied_) remove_from_next(moved);
  });
  if (found < copied_) remove_from_next({hash, key});
}

void HashIndex::grow_a_little() {
  if (copied_ == 0) {
    if (current_.capacity() == kLargestCapacity)
      throw Error("one subtask cannot hold more keys. Raise the parallelism.");
    next_ = Array(2 * current_.capacity());
  }
  for (const Slot slot : std::span(current_.slots + copied_, kSlotsCopiedAtOnce)) {
    if (slot.key != 0) next_.put(slot);
  }
  copied_ += kSlotsCopiedAtOnce;
  if (copied_ < current_.capacity()) return;
  current_ = std::exchange(next_, {});
  copied_ = 0;
  grow_at_ = most_entries(current_.capacity());
}

std::vector<KeyId> HashIndex::sample(std::size_t count) const {
  constexpr std::size_t kSlotsForEach = 64;
  const std::size_t slots = count < size_ ? std::min(current_.capacity(), count * kSlotsForEach) : current_.capacity();
  std::vector<KeyId> keys;
  for (const Slot& slot : std::span(current_.slots, slots)) {
    if (keys.size() == count) break;
    if (slot.key != 0) keys.push_back(slot.key);
  }
  return keys;
}

}  // namespace millrace::detail
