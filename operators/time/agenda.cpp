#include <millrace/operators/time/agenda.hpp>

#include <algorithm>
#include <utility>

namespace millrace::detail {

void Agenda::add_ticket(Booking& booking, Millis time, void* owner) {
  if (free_ == kNone) {
    free_ = static_cast<Index>(tickets_.size());
    tickets_.push_back({nullptr, nullptr, kNone});
  }
  const Index ticket = std::exchange(free_, tickets_[free_].next);
  tickets_[ticket] = {&booking, owner, kNone};
  booking.time = time;
  ++booking.tickets;
  if (latest_ticket_ != kNone && latest_time_ == time) {
    tickets_[latest_ticket_].next = ticket;
  } else {
    heap_.emplace_back();
    put_at_or_above(heap_.size() - 1, {time, ticket});
  }
  latest_time_ = time;
  latest_ticket_ = ticket;
}

/// std::pop_heap, but with no branch on which child is earlier, which a processor would guess wrong half the time.
void Agenda::drop_earliest_run() {
  const Run last = heap_.back();
  heap_.pop_back();
  const std::size_t size = heap_.size();
  if (size == 0) return;
  std::size_t hole = 0;
  for (std::size_t child = 1; child < size; child = 2 * hole + 1) {
    child += heap_[std::min(child + 1, size - 1)].time <= heap_[child].time ? 1 : 0;
    child = std::min(child, size - 1);
    heap_[std::exchange(hole, child)] = heap_[child];
  }
  put_at_or_above(hole, last);
}

void Agenda::put_at_or_above(std::size_t hole, Run run) {
  for (; hole > 0 && heap_[(hole - 1) / 2].time > run.time; hole = (hole - 1) / 2) heap_[hole] = heap_[(hole - 1) / 2];
  heap_[hole] = run;
}

Agenda::Call Agenda::pop() {
  const auto [time, index] = heap_.front();
  Ticket& ticket = tickets_[index];
  heap_.front().first = ticket.next;
  if (ticket.next == kNone) {
    drop_earliest_run();
  } else {
    __builtin_prefetch(tickets_[ticket.next].booking);
  }
  if (index == latest_ticket_) latest_ticket_ = kNone;
  ticket.next = std::exchange(free_, index);
  --ticket.booking->tickets;
  const bool due = ticket.booking->time == time;
  if (due) ticket.booking->time.reset();
  return {time, due};
}

}  // namespace millrace::detail
