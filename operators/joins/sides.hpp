#pragma once

// What the interval join and the as-of join have in common: each side's records by time, and how pairs are emitted.

#include <millrace/operators/function.hpp>
#include <millrace/operators/state/fifo.hpp>
#include <millrace/operators/state/keyed_table.hpp>
#include <millrace/operators/time/agenda.hpp>

#include <algorithm>

namespace millrace::detail {

/// Which records are emitted though they have no partner.
enum class Outer : std::uint8_t { none, left, full };

/// Records in the order of their times, and of their arrival where those are equal.
template <class T>
class Timeline {
 public:
  struct Item {
    Millis time;
    T record;
    bool matched;

    MILLRACE_SAVED_FIELDS(Item, time, record, matched)

    friend std::size_t owned_bytes(const Item& item) { return heap_bytes(item.record); }
  };

  bool empty() const { return items_.empty(); }
  std::span<Item> items() { return items_.items(); }
  void drop_front(std::size_t count) { items_.drop_front(count); }

  /// Moves from the record.
  void add(Millis time, T& record, bool matched = false) {
    if (empty() || items().back().time <= time) return items_.emplace_back(time, emplaced(record), matched);
    items_.insert(up_to(time).size(), {time, std::move(record), matched});
  }

  /// Both ends count.
  std::span<Item> between(Millis first, Millis last) {
    const auto end = up_to(last).end();
    return {std::min(first_not([first](Millis time) { return time < first; }), end), end};
  }

  std::span<Item> up_to(Millis last) {
    return {items().begin(), first_not([last](Millis time) { return time <= last; })};
  }

  friend std::size_t owned_bytes(const Timeline& timeline) { return heap_bytes(timeline.items_); }

 private:
  /// std::partition_point, but with no branch on the times, which a processor would guess wrong half the time.
  std::span<Item>::iterator first_not(auto early) {
    auto begin = items().begin();
    std::ptrdiff_t count = std::ssize(items());
    if (count == 0) return begin;
    for (; count > 1; count -= count / 2) begin += early(begin[count / 2].time) ? count / 2 : 0;
    return begin + (early(begin->time) ? 1 : 0);
  }

  Fifo<Item> items_;

  MILLRACE_SAVED_FIELDS(Timeline, items_)
};

template <class Left, class Right>
struct Sides {
  bool unused() const { return left.empty() && right.empty(); }
  friend std::size_t owned_bytes(const Sides& sides) { return heap_bytes(sides.left) + heap_bytes(sides.right); }

  Timeline<Left> left;
  Timeline<Right> right;
  Booking booking;

  MILLRACE_SAVED_FIELDS(Sides, left, right, booking)
};

template <class K, class Left, class Right>
StateSpec join_state(std::string reach) {
  return {{KeyedTable<K, Sides<Left, Right>>::saved_as("sides")}, {{"reach", std::move(reach)}}};
}

/// A side that may be missing reaches the join function as a std::optional.
template <bool kMayBeMissing, class T>
using JoinArgument = std::conditional_t<kMayBeMissing, std::optional<T>, T>;

template <class F, Outer kOuter, class Left, class Right>
using JoinResult = std::invoke_result_t<F&, const JoinArgument<kOuter == Outer::full, Left>&,
                                        const JoinArgument<kOuter != Outer::none, Right>&>;

template <bool kMayBeMissing, class T>
decltype(auto) join_argument(const T* record) {
  if constexpr (kMayBeMissing) {
    return record != nullptr ? std::optional<T>(*record) : std::nullopt;
  } else {
    return *record;
  }
}

/// One of the two may be null, if the join is outer on the other's side.
template <Outer kOuter, class F, class Left, class Right>
void emit_pair(F& function, const Left* left, const Right* right, Outlet& out) {
  out.emit<Owned<JoinResult<F, kOuter, Left, Right>>>(
      function(join_argument<kOuter == Outer::full>(left), join_argument<kOuter != Outer::none>(right)));
}

}  // namespace millrace::detail
