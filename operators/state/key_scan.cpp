#include <millrace/operators/state/key_scan.hpp>

#include <bit>
#include <chrono>

namespace millrace::detail {
namespace {

constexpr std::size_t kWordBits = 64;

/// Records are slower until the scan is over, so it is given more time than they are.
constexpr std::chrono::milliseconds kSlice{4};
constexpr std::size_t kWordsBetweenClocks = 4;

std::uint64_t bit_of(KeyId key) { return std::uint64_t{1} << key % kWordBits; }

}  // namespace

void KeyScan::begin(KeyId highest, std::span<const KeyId> vacant, Save save) {
  unsaved_.assign(highest / kWordBits + 1, ~std::uint64_t{0});
  unsaved_.back() = bit_of(highest) | (bit_of(highest) - 1);
  unsaved_.front() &= ~bit_of(0);
  for (const KeyId key : vacant) unsaved_[key / kWordBits] &= ~bit_of(key);
  next_word_ = 0;
  save_ = std::move(save);
}

void KeyScan::save_early(std::span<const KeyId> keys) {
  chosen_.clear();
  for (const KeyId key : keys) {
    const std::size_t word = key / kWordBits;
    if (word < next_word_ || word >= unsaved_.size() || (unsaved_[word] & bit_of(key)) == 0) continue;
    unsaved_[word] ^= bit_of(key);
    chosen_.push_back(key);
  }
  save_(chosen_);
}

bool KeyScan::advance() {
  const auto deadline = std::chrono::steady_clock::now() + kSlice;
  while (next_word_ < unsaved_.size()) {
    if (std::chrono::steady_clock::now() >= deadline) return true;
    chosen_.clear();
    for (const std::size_t end = std::min(next_word_ + kWordsBetweenClocks, unsaved_.size()); next_word_ < end;
         ++next_word_) {
      for (std::uint64_t bits = unsaved_[next_word_]; bits != 0; bits &= bits - 1)
        chosen_.push_back(
            static_cast<KeyId>(next_word_ * kWordBits + static_cast<std::size_t>(std::countr_zero(bits))));
    }
    save_(chosen_);
  }
  *this = {};
  return false;
}

}  // namespace millrace::detail
