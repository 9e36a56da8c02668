#pragma once

#include <millrace/operators/state/fifo.hpp>

#include <algorithm>
#include <functional>
#include <memory>
#include <set>

namespace millrace::detail {

/// Items in the order of their member `kKey`, and of their arrival where those are equal.
///
/// The earliest items, the head, lie in a vector. While items are few or come nearly in order, that is all there is. A
/// change that would shift many items moves those to a tree instead, the tail, and they return only when a reader at
/// the front gets to them. So a change costs amortised logarithmic time in any order of arrival. It may move any item.
template <class Item, auto kKey>
class SortedList {
  using Key = std::remove_cvref_t<std::invoke_result_t<decltype(kKey), const Item&>>;

  static const Key& key_of(const Item& item) { return std::invoke(kKey, item); }

  static bool less(const Key& left, const Key& right) { return std::less<Key>()(left, right); }

  struct ByKey {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    bool operator()(const Item& left, const Item& right) const { return less(key_of(left), key_of(right)); }
    bool operator()(const Item& item, const Key& key) const { return less(key_of(item), key); }
    bool operator()(const Key& key, const Item& item) const { return less(key, key_of(item)); }
  };

  using Tree = std::multiset<Item, ByKey>;

 public:
  struct Iterator {
    // NOLINTBEGIN(readability-identifier-naming): the standard library looks for these names
    using value_type = Item;
    using difference_type = std::ptrdiff_t;
    // NOLINTEND(readability-identifier-naming)

    const Item& operator*() const { return index < list->head_.size() ? list->head_[index] : *node; }
    const Item* operator->() const { return &**this; }
    bool operator==(const Iterator&) const = default;

    Iterator& operator++() {
      if (index < list->head_.size()) return *this = {list, index + 1, node};
      return *this = {list, index, std::next(node)};
    }
    Iterator& operator--() {
      if (node == list->begin().node) return *this = {list, index - 1, node};
      return *this = {list, index, std::prev(node)};
    }
    Iterator operator++(int) { return std::exchange(*this, ++Iterator(*this)); }
    Iterator operator--(int) { return std::exchange(*this, --Iterator(*this)); }

    const SortedList* list = nullptr;
    std::size_t index = 0;        // In the head, or its size.
    Tree::const_iterator node{};  // In the tail, or its start.
  };

  bool empty() const { return head_.empty() && !tail_; }
  std::size_t size() const { return head_.size() + (tail_ ? tail_->size() : 0); }
  Iterator begin() const { return {this, 0, tail_ ? tail_->begin() : typename Tree::iterator()}; }
  Iterator end() const { return {this, head_.size(), tail_ ? tail_->end() : typename Tree::iterator()}; }

  [[gnu::noinline]] Iterator lower_bound(const Key& key) const {
    const std::size_t index = count_while([&key](const Key& other) { return less(other, key); });
    return {this, index, tail_ && index == head_.size() ? tail_->lower_bound(key) : begin().node};
  }

  /// The first item whose key is not below `key`, or null. Whoever changes its key must keep the order.
  /// `place` is set to its index in the head, or to the size of that.
  [[gnu::always_inline]] Item* first_from(const Key& key, std::size_t* place = nullptr) const {
    const std::size_t index = count_while([&key](const Key& other) { return less(other, key); });
    if (place != nullptr) *place = index;
    if (index < head_.size()) return const_cast<Item*>(&head_[index]);
    return tail_ && lower_bound(key) != end() ? const_cast<Item*>(&*lower_bound(key)) : nullptr;
  }

  /// The first item with this key, or null.
  [[gnu::always_inline]] Item* find(const Key& key, std::size_t* place = nullptr) const {
    Item* const found = first_from(key, place);
    return found != nullptr && !less(key, key_of(*found)) ? found : nullptr;
  }

  /// Asks the cache for the first few items, which a search would otherwise wait for one after another.
  [[gnu::always_inline]] void prefetch() const {
    const auto* const bytes = reinterpret_cast<const char*>(head_.items().data());
    const std::size_t last = std::max<std::size_t>(head_.items().size_bytes(), 1) - 1;
    for (std::size_t offset = 0; offset <= 256; offset += 64) __builtin_prefetch(bytes + std::min(offset, last));
  }

  /// The last item, if it is in the head. Otherwise null.
  Item* back() { return tail_ || head_.empty() ? nullptr : &head_.back(); }

  /// Adds `Item(key, rest...)`.
  template <class... Rest>
  [[gnu::always_inline]] void emplace(Key key, Rest&&... rest) {
    if (belongs_last(key)) return head_.emplace_back(key, std::forward<Rest>(rest)...);
    insert(Item(key, std::forward<Rest>(rest)...));
  }

  /// The first `pinned` items stay in the head.
  Item& insert(Item&& item, std::size_t pinned = 0) {
    const Key& key = key_of(item);
    if (belongs_last(key)) {
      head_.emplace_back(std::move(item));
      return head_.back();
    }
    if (tail_ && !less(key, key_of(*tail_->begin()))) return const_cast<Item&>(*tail_->insert(std::move(item)));
    const std::size_t index = count_while([&key](const Key& other) { return !less(key, other); });
    limit_shifting(std::max(index, pinned));
    head_.insert(index, std::move(item));
    return head_[index];
  }

  /// Removes the first item with this key, if there is one.
  void erase(const Key& key) {
    const Iterator found = lower_bound(key);
    if (found == end() || less(key, key_of(*found))) return;
    if (found.index == head_.size()) {
      tail_->erase(found.node);
      if (tail_->empty()) tail_.reset();
      return;
    }
    if (found.index > 0) limit_shifting(found.index + 1);
    head_.erase(found.index);
  }

  /// Calls `visit(item)` in order. Both ends count.
  [[gnu::always_inline]] void for_each_between(Key first, Key last, auto visit) {
    const std::size_t end = count_while([last](Key key) { return key <= last; });
    for (std::size_t index = count_while([first](Key key) { return key < first; }); index < end; ++index)
      visit(head_[index]);
    if (!tail_) [[likely]]
      return;
    for (auto next = tail_->lower_bound(first); next != tail_->end() && key_of(*next) <= last; ++next)
      visit(const_cast<Item&>(*next));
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

  friend std::size_t owned_bytes(const SortedList& list) { return heap_bytes(list.head_) + heap_bytes(list.tail_); }

 private:
  /// Shifting this many items costs about as much as an insertion into a tree.
  static constexpr std::size_t kMostShifted = 128;

  bool belongs_last(const Key& key) { return !tail_ && (head_.empty() || !less(key, key_of(head_.back()))); }

  /// std::partition_point over the head, but with no branch on the keys, which a processor would guess wrong half the
  /// time.
  [[gnu::always_inline]] std::size_t count_while(auto is_early) const {
    const auto early = [&](const Item& item) -> std::size_t { return is_early(key_of(item)) ? 1 : 0; };
    const Item* const first = head_.items().data();
    const Item* begin = first;
    std::size_t count = head_.size();
    if constexpr (std::is_arithmetic_v<Key>) {
      // Three comparisons at once take little longer than one, and halve the steps that wait for one another.
      for (std::size_t step = count / 4; step > 0; count -= 3 * step, step = count / 4)
        begin += step * (early(begin[step - 1]) + early(begin[2 * step - 1]) + early(begin[3 * step - 1]));
    }
    for (; count > 1; count -= count / 2) begin += early(begin[count / 2 - 1]) * (count / 2);
    return static_cast<std::size_t>(begin - first) + (count > 0 ? early(*begin) : 0);
  }

  /// Moves the head's items from `kept` on to the tail, if they are too many to shift.
  void limit_shifting(std::size_t kept) {
    if (head_.size() - kept <= kMostShifted) return;
    if (!tail_) tail_ = std::make_unique<Tree>();
    for (; head_.size() > kept; head_.pop_back()) tail_->insert(tail_->begin(), std::move(head_.back()));
  }

  [[gnu::noinline]] void take_from_tail() {
    head_.emplace_back(std::move(tail_->extract(tail_->begin()).value()));
    if (tail_->empty()) tail_.reset();
  }

  Fifo<Item> head_;
  std::unique_ptr<Tree> tail_;  // Never empty.
};

/// It is saved as a vector.
template <class Item, auto kKey>
struct Coding<SortedList<Item, kKey>, Form::opaque> {
  static Schema schema(Enclosing& enclosing) { return Coding<Fifo<Item>>::schema(enclosing); }
  static void encode(Encoder& out, const SortedList<Item, kKey>& list) { encode_elements(out, list); }
  static SortedList<Item, kKey> decode(Decoder& in) {
    SortedList<Item, kKey> list;
    for (std::uint64_t left = in.read_count(); left > 0; --left) list.insert(detail::decode<Item>(in));
    return list;
  }
};

}  // namespace millrace::detail
