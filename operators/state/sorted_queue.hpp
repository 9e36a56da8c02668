#pragma once

#include <millrace/operators/state/fifo.hpp>

#include <algorithm>
#include <map>
#include <memory>

namespace millrace::detail {

/// Items in the order of their member `kKey`, and of their arrival where those are equal. They leave from the front.
///
/// The earliest items, the head, lie in a vector. While items come nearly in order, that is all there is. An insertion
/// that would shift many items moves those to a tree instead, the tail, and they return only when the reader gets to
/// them. So an item costs amortised logarithmic time in any order of arrival.
template <class Item, auto kKey>
class SortedQueue {
  using Key = std::remove_cvref_t<decltype(std::declval<Item>().*kKey)>;

 public:
  bool empty() const { return head_.empty() && !tail_; }

  /// Adds `Item(key, rest...)`.
  template <class... Rest>
  void emplace(Key key, Rest&&... rest) {
    if (belongs_last(key)) return head_.emplace_back(key, std::forward<Rest>(rest)...);
    insert(Item(key, std::forward<Rest>(rest)...));
  }

  /// The first `pinned` items stay in the head.
  void insert(Item item, std::size_t pinned = 0) {
    const Key key = item.*kKey;
    if (tail_ && tail_->begin()->first <= key) {
      tail_->emplace_hint(tail_->end(), key, std::move(item));
      return;
    }
    const std::size_t index = count_while([key](Key other) { return other <= key; });
    if (const std::size_t kept = std::max(index, pinned); head_.size() - kept > kMostShifted) move_to_tail(kept);
    head_.insert(index, std::move(item));
  }

  /// An item with this key, or null.
  Item* find(Key key) {
    if (!tail_ && (head_.empty() || head_.back().*kKey < key)) return nullptr;
    if (!head_.empty() && head_.back().*kKey == key) return &head_.back();
    Item* found = nullptr;
    for_each_between(key, key, [&found](Item& item) { found = &item; });
    return found;
  }

  /// Calls `visit(item)` in order. Both ends count.
  [[gnu::always_inline]] void for_each_between(Key first, Key last, auto visit) {
    const std::size_t end = count_while([last](Key key) { return key <= last; });
    for (std::size_t index = count_while([first](Key key) { return key < first; }); index < end; ++index)
      visit(head_[index]);
    if (!tail_) [[likely]]
      return;
    for (auto next = tail_->lower_bound(first); next != tail_->end() && next->first <= last; ++next)
      visit(next->second);
  }

  /// The earliest items: at least `count` of them, if there are so many. The span is valid until the next call.
  std::span<Item> head(std::size_t count) {
    while (tail_ && head_.size() < count) take_from_tail();
    return head_.items();
  }

  /// The earliest items: all those for which `is_due(item)` holds, and at least one more if there is one.
  std::span<Item> head_past(auto is_due) {
    while (tail_ && (head_.empty() || is_due(head_.back()))) take_from_tail();
    return head_.items();
  }

  /// These two are for items that head() or head_past() has shown.
  Item& operator[](std::size_t index) { return head_[index]; }
  void drop_front(std::size_t count) { head_.drop_front(count); }

  friend std::size_t owned_bytes(const SortedQueue& queue) { return heap_bytes(queue.head_) + heap_bytes(queue.tail_); }

 private:
  friend Coding<SortedQueue, Form::opaque>;

  /// Shifting this many items costs about as much as an insertion into a tree.
  static constexpr std::size_t kMostShifted = 128;

  bool belongs_last(Key key) { return !tail_ && (head_.empty() || head_.back().*kKey <= key); }

  /// std::partition_point over the head, but with no branch on the keys, which a processor would guess wrong half the
  /// time.
  std::size_t count_while(auto is_early) {
    const std::span<Item> items = head_.items();
    if (items.empty()) return 0;
    std::size_t begin = 0;
    for (std::size_t count = items.size(); count > 1; count -= count / 2)
      begin += is_early(items[begin + count / 2].*kKey) ? count / 2 : 0;
    return begin + (is_early(items[begin].*kKey) ? 1 : 0);
  }

  [[gnu::noinline]] void move_to_tail(std::size_t kept) {
    if (!tail_) tail_ = std::make_unique<std::multimap<Key, Item>>();
    for (; head_.size() > kept; head_.pop_back())
      tail_->emplace_hint(tail_->begin(), Key(head_.back().*kKey), std::move(head_.back()));
  }

  [[gnu::noinline]] void take_from_tail() {
    head_.push_back(std::move(tail_->extract(tail_->begin()).mapped()));
    if (tail_->empty()) tail_.reset();
  }

  Fifo<Item> head_;
  std::unique_ptr<std::multimap<Key, Item>> tail_;  // Never empty.
};

/// It is saved as a vector.
template <class Item, auto kKey>
struct Coding<SortedQueue<Item, kKey>, Form::opaque> {
  using Queue = SortedQueue<Item, kKey>;

  static Schema schema(Enclosing& enclosing) { return Coding<Fifo<Item>>::schema(enclosing); }

  static void encode(Encoder& out, const Queue& queue) {
    out.write_count(queue.head_.size() + (queue.tail_ ? queue.tail_->size() : 0));
    for (const Item& item : queue.head_.items()) detail::encode(out, item);
    if (!queue.tail_) return;
    for (const auto& [key, item] : *queue.tail_) detail::encode(out, item);
  }

  static Queue decode(Decoder& in) {
    Queue queue;
    queue.head_ = detail::decode<Fifo<Item>>(in);
    return queue;
  }
};

}  // namespace millrace::detail
