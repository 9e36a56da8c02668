#pragma once

#include <millrace/engine/base/owned_bytes.hpp>
#include <millrace/engine/serialization/codec.hpp>

#include <span>
#include <vector>

namespace millrace::detail {

/// A vector that also drops its first elements in constant amortised time. Unlike a std::deque, it is one span, and
/// takes no memory while it is empty.
template <class T>
class Fifo {
 public:
  bool empty() const { return items_.empty(); }
  std::size_t size() const { return items_.size() - dropped_; }
  std::span<T> items() { return std::span(items_).subspan(dropped_); }
  std::span<const T> items() const { return std::span(items_).subspan(dropped_); }
  T& operator[](std::size_t index) { return items_[dropped_ + index]; }
  T& back() { return items_.back(); }

  /// With many keys, each visit finds a key's queue cold. So both ends are fetched for the next.
  template <class... Arguments>
  void emplace_back(Arguments&&... arguments) {
    items_.emplace_back(std::forward<Arguments>(arguments)...);
    if (items_.size() + 1 < items_.capacity()) __builtin_prefetch(items_.data() + items_.size() + 1);
  }

  void push_back(T item) { emplace_back(std::move(item)); }

  void pop_back() {
    items_.pop_back();
    drop_front(0);
  }

  void insert(std::size_t index, T item) {
    if (index == size()) return push_back(std::move(item));
    items_.insert(items_.begin() + static_cast<std::ptrdiff_t>(dropped_ + index), std::move(item));
  }

  void assign(std::vector<T> items) {
    items_ = std::move(items);
    dropped_ = 0;
  }

  void drop_front(std::size_t count) {
    dropped_ += count;
    if (dropped_ + 2 < items_.size()) __builtin_prefetch(&items_[dropped_ + 2]);
    if (dropped_ <= items_.size() / 2) return;
    items_.erase(items_.begin(), items_.begin() + static_cast<std::ptrdiff_t>(std::exchange(dropped_, 0)));
    if (items_.capacity() > 64 + 8 * items_.size()) items_.shrink_to_fit();
  }

  friend std::size_t owned_bytes(const Fifo& fifo) { return heap_bytes(fifo.items_); }

 private:
  std::vector<T> items_;
  std::size_t dropped_ = 0;
};

template <class T>
struct Coding<Fifo<T>, Form::opaque> {
  static Schema schema(Enclosing& enclosing) { return Coding<std::vector<T>>::schema(enclosing); }
  static void encode(Encoder& out, const Fifo<T>& fifo) { encode_elements(out, fifo.items()); }
  static Fifo<T> decode(Decoder& in) {
    Fifo<T> fifo;
    fifo.assign(detail::decode<std::vector<T>>(in));
    return fifo;
  }
};

}  // namespace millrace::detail
