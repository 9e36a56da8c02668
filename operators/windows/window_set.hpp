#pragma once

#include <millrace/engine/base/owned_bytes.hpp>
#include <millrace/operators/time/agenda.hpp>
#include <millrace/operators/windows/window_timer_index.hpp>

#include <set>

namespace millrace::detail {

template <class Trigger>
struct TriggerState {
  Trigger trigger;
  WindowTimers timers{};

  MILLRACE_SAVED_FIELDS(TriggerState, trigger, timers)
};

template <>
struct TriggerState<AtEnd> {
  AtEnd trigger;

  MILLRACE_SAVED_FIELDS(TriggerState, trigger)
};

/// One open window of one key. A set keeps them in the order of their ends. All of it is mutable: a session grows in
/// place, and since sessions never overlap, that leaves their order as it is.
template <class State, class Trigger>
struct OpenWindow {
  friend bool operator<(const OpenWindow& left, const OpenWindow& right) { return left.bounds.end < right.bounds.end; }
  friend bool operator<(const OpenWindow& window, Millis end) { return window.bounds.end < end; }
  friend bool operator<(Millis end, const OpenWindow& window) { return end < window.bounds.end; }
  friend std::size_t owned_bytes(const OpenWindow& window) { return 32 + heap_bytes(window.state); }

  mutable Bounds bounds;
  mutable TriggerState<Trigger> triggering;
  mutable std::optional<State> state{};  ///< Empty after a purge.
  mutable bool has_fired = false;

  MILLRACE_SAVED_FIELDS(OpenWindow, bounds, triggering, state, has_fired)
};

template <class State, class Trigger>
struct WindowSet {
  using Window = OpenWindow<State, Trigger>;

  bool unused() const { return windows.empty() && clock_booking.tickets == 0; }
  friend std::size_t owned_bytes(const WindowSet& set) { return heap_bytes(set.windows) + heap_bytes(set.timers); }

  const Window* latest = nullptr;  ///< The one that took the last record, if the next can go there with no more ado.
  std::set<Window, std::less<>> windows;
  Booking booking;
  Booking clock_booking;  ///< For triggers' processing-time timers.
  [[no_unique_address]] std::conditional_t<std::same_as<Trigger, AtEnd>, AtEnd, WindowTimerIndex<Window>> timers;

  MILLRACE_SAVED_FIELDS(WindowSet, windows, booking, clock_booking)
};

}  // namespace millrace::detail
