#pragma once

#include <millrace/engine/base/record.hpp>
#include <millrace/engine/base/time.hpp>

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace millrace::detail {

/// A key's place in an agenda. It must not move, nor be destroyed while it has tickets.
struct Booking {
  std::optional<Millis> time;
  std::uint32_t tickets = 0;

  MILLRACE_SAVED_FIELDS(Booking, time)
};

/// Which keys need attention when.
///
/// It holds only each key's earliest time, and only ever moves that earlier: a key that is called too soon just books
/// again. So putting a timer off, or deleting it, costs nothing here. Keys booked in a row for one time share a place
/// in the heap.
class Agenda {
 public:
  struct Call {
    Millis time;
    bool due;  ///< False for a ticket that an earlier booking has replaced.
  };

  void book(Booking& booking, Millis time, void* owner) {
    if (!booking.time || time < *booking.time) add_ticket(booking, time, owner);
  }

  /// For a booking that has been restored, and so has a time but no ticket here.
  void adopt(Booking& booking, void* owner) {
    if (const std::optional<Millis> time = std::exchange(booking, {}).time) add_ticket(booking, *time, owner);
  }

  bool has_call_by(Millis now) const { return !heap_.empty() && heap_.front().time <= now; }
  std::optional<Millis> next_time() const { return heap_.empty() ? std::nullopt : std::optional(heap_.front().time); }

  /// Each is about the earliest call. There must be one. pop() changes its owner's booking.
  void* next_owner() const { return tickets_[heap_.front().first].owner; }
  Call pop();

  std::size_t bytes() const { return tickets_.capacity() * sizeof(Ticket) + heap_.capacity() * sizeof(Run); }

 private:
  using Index = std::uint32_t;
  static constexpr Index kNone = ~Index{0};

  struct Ticket {
    Booking* booking;
    void* owner;
    Index next;
  };

  struct Run {
    Millis time;
    Index first;
  };

  void add_ticket(Booking& booking, Millis time, void* owner);
  void drop_earliest_run();
  void put_at_or_above(std::size_t hole, Run run);

  std::vector<Ticket> tickets_;
  Index free_ = kNone;
  std::vector<Run> heap_;
  Millis latest_time_ = 0;
  Index latest_ticket_ = kNone;
};

}  // namespace millrace::detail
