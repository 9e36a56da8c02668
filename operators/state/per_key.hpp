#pragma once

#include <millrace/engine/base/owned_bytes.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <vector>

namespace millrace::detail {

/// A key's number in its subtask's store, from 1. It is given to another key once this one has left the store.
using KeyId = std::uint32_t;

inline constexpr KeyId kNoKey = 0;

/// A `T` for each KeyId, default-constructed until it is written. It grows a page at a time, so no value ever moves.
template <class T>
class PerKey {
 public:
  const T& operator[](KeyId key) const { return key < capacity_ ? at(key) : absent_; }

  T& to_write(KeyId key) {
    if (key >= capacity_) [[unlikely]]
      grow_past(key);
    return at(key);
  }

  /// What the values own is estimated if there are many more than `samples`.
  std::size_t bytes(std::size_t samples = 0) const {
    const std::size_t stride = std::max<std::size_t>(capacity_ / std::max<std::size_t>(samples, kPage), 1);
    std::size_t owned = 0;
    for (std::size_t key = 0; OwnsMemory<T> && key < capacity_; key += stride)
      owned += heap_bytes(at(static_cast<KeyId>(key)));
    return capacity_ * sizeof(T) + owned * stride;
  }

 private:
  static constexpr KeyId kPage = sizeof(T) > 1024 ? 16 : 1024;

  struct alignas(std::max<std::size_t>(alignof(T), 64)) Page {
    std::array<T, kPage> values{};
  };

  T& at(KeyId key) const { return pages_[key / kPage]->values[key % kPage]; }

  [[gnu::noinline]] void grow_past(KeyId key) {
    for (; capacity_ <= key; capacity_ += kPage) pages_.push_back(std::make_unique<Page>());
  }

  std::vector<std::unique_ptr<Page>> pages_;
  std::size_t capacity_ = 0;
  T absent_{};
};

}  // namespace millrace::detail
