#pragma once

#include <millrace/engine/base/owned_bytes.hpp>
#include <millrace/engine/serialization/codec.hpp>

#include <span>
#include <vector>

namespace millrace::detail {

/// A vector that also drops its first elements in constant amortised time. Unlike a std::deque, it is one span, and
/// takes no memory before its first element. It gives memory back once it has far more room than elements, not
/// counting `kSlack`.
template <class T, std::size_t kSlack = 64>
class Fifo {
 public:
  Fifo() = default;
  explicit Fifo(std::vector<T> items) : items_(std::move(items)), first_(items_.data()) {}
  Fifo(Fifo&& other) noexcept : items_(std::move(other.items_)), first_(std::exchange(other.first_, nullptr)) {}
  Fifo& operator=(Fifo other) noexcept {
    items_.swap(other.items_);
    std::swap(first_, other.first_);
    return *this;
  }

  bool empty() const { return first_ == std::to_address(items_.end()); }
  std::size_t size() const { return items().size(); }
  std::span<T> items() { return {first_, std::to_address(items_.end())}; }
  std::span<const T> items() const { return {first_, std::to_address(items_.end())}; }
  T& operator[](std::size_t index) { return first_[index]; }
  const T& operator[](std::size_t index) const { return first_[index]; }
  T& back() { return items_.back(); }

  /// The arguments must not refer to an element.
  template <class... Arguments>
  [[gnu::always_inline]] void emplace_back(Arguments&&... arguments) {
    make_room();
    items_.emplace_back(std::forward<Arguments>(arguments)...);
  }

  void pop_back() {
    items_.pop_back();
    drop_front(0);
  }

  void insert(std::size_t index, T item) {
    make_room();
    if constexpr (std::movable<T>) {
      items_.insert(items_.begin() + dropped() + static_cast<std::ptrdiff_t>(index), std::move(item));
    } else {
      std::vector<T> later = cut_from(index);
      items_.push_back(std::move(item));
      std::ranges::move(later, std::back_inserter(items_));
    }
  }

  void erase(std::size_t index) {
    if (index == 0) {
      [[maybe_unused]] const T erased = std::move(*first_);  // What it owns goes now.
      drop_front(1);
    } else if constexpr (std::movable<T>) {
      items_.erase(items_.begin() + dropped() + static_cast<std::ptrdiff_t>(index));
    } else {
      std::vector<T> later = cut_from(index);
      std::ranges::move(std::span(later).subspan(1), std::back_inserter(items_));
    }
  }

  /// Plain elements may stay until their room is needed. Those that own memory go once they are the greater part.
  [[gnu::always_inline]] void drop_front(std::size_t count) {
    first_ += count;
    if (OwnsMemory<T> ? is_mostly_dropped() : is_oversized()) [[unlikely]]
      compact();
  }

  friend std::size_t owned_bytes(const Fifo& fifo) { return heap_bytes(fifo.items_); }

 private:
  std::ptrdiff_t dropped() const { return first_ - items_.data(); }
  bool is_mostly_dropped() const { return std::cmp_greater(dropped(), size()); }
  bool is_oversized() const { return items_.capacity() > kSlack + 8 * size(); }

  /// Takes the elements from `index` on out. It shifts those that cannot be assigned to, such as a trigger with a
  /// lambda.
  std::vector<T> cut_from(std::size_t index) {
    std::vector<T> later(std::move_iterator(first_ + index), std::move_iterator(first_ + size()));
    while (size() > index) items_.pop_back();
    return later;
  }

  [[gnu::always_inline]] void make_room() {
    if (items_.size() == items_.capacity()) [[unlikely]]
      compact(is_mostly_dropped() ? size() + 1 : 2 * items_.size() + (items_.empty() ? 1 : 0));
  }

  [[gnu::noinline]] void compact(std::size_t least_capacity = 0) {
    if constexpr (std::movable<T>) {
      items_.erase(items_.begin(), items_.begin() + dropped());
    } else {
      items_ = cut_from(0);
    }
    first_ = items_.data();
    if (least_capacity == 0 && is_oversized()) items_.shrink_to_fit();
    items_.reserve(least_capacity);
    first_ = items_.data();
  }

  std::vector<T> items_;
  T* first_ = nullptr;  // Those before it have been dropped.
};

template <class T>
struct Coding<Fifo<T>, Form::opaque> {
  static Schema schema(Enclosing& enclosing) { return Coding<std::vector<T>>::schema(enclosing); }
  static void encode(Encoder& out, const Fifo<T>& fifo) { encode_elements(out, fifo.items()); }
  static Fifo<T> decode(Decoder& in) { return Fifo<T>(detail::decode<std::vector<T>>(in)); }
};

}  // namespace millrace::detail
