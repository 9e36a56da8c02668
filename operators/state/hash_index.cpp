#include <millrace/operators/state/hash_index.hpp>

#include <millrace/engine/core/error.hpp>

#include <span>

namespace millrace::detail {
namespace {

constexpr std::size_t kFirstCapacity = 512;
constexpr std::size_t kLargestCapacity = std::size_t{1} << 32;
constexpr std::size_t kSlotsCopiedAtOnce = 256;

std::size_t most_entries(std::size_t capacity) {
  if (capacity <= (1 << 14)) return capacity / 16;
  if (capacity <= (1 << 18)) return capacity / 6;
  return capacity / 8 * 5;
}

}  // namespace

HashIndex::Array::Array(std::size_t capacity)
    : pages(capacity * sizeof(Slot), capacity * sizeof(Slot) >= Pages::kHugePage),
      slots(pages.as<Slot>()),
      mask(static_cast<std::uint32_t>(capacity - 1)) {}

std::uint32_t HashIndex::Array::put(Slot slot) const {
  std::uint32_t at = slot.hash & mask;
  while (slots[at].position != 0) at = (at + 1) & mask;
  slots[at] = slot;
  return at;
}

HashIndex::HashIndex() : current_(kFirstCapacity), grow_at_(most_entries(kFirstCapacity)) {}

void HashIndex::insert(KeyHash hash, Position position) {
  if (++size_ > grow_at_) grow_a_little();
  if (current_.put({hash, position}) < copied_) next_.put({hash, position});
}

void HashIndex::grow_a_little() {
  if (copied_ == 0) {
    if (current_.capacity() == kLargestCapacity)
      throw Error("one subtask cannot hold more keys. Raise the parallelism.");
    next_ = Array(2 * current_.capacity());
  }
  for (const Slot slot : std::span(current_.slots + copied_, kSlotsCopiedAtOnce)) {
    if (slot.position != 0) next_.put(slot);
  }
  copied_ += kSlotsCopiedAtOnce;
  if (copied_ < current_.capacity()) return;
  current_ = std::exchange(next_, {});
  copied_ = 0;
  grow_at_ = most_entries(current_.capacity());
}

}  // namespace millrace::detail
