#pragma once

#include <millrace/operators/windows/triggers.hpp>

#include <array>
#include <set>

namespace millrace::detail {

/// For each time domain, those of one key's windows that have timers, ordered by their earliest timers and then by
/// their ends. It lets a timer find its window without a look at the others. It is not saved, but rebuilt.
///
/// A window only ever moves earlier here, so deleting a timer costs nothing. One that is taken too soon is added again.
template <class Window>
class WindowTimerIndex {
 public:
  /// Call it whenever the window may have set a timer. Returns whether that has moved it.
  [[gnu::always_inline]] bool add(const Window& window) {
    const bool has_moved = add(window, TimeDomain::event, window.triggering.timers.event.first());
    return add(window, TimeDomain::processing, window.triggering.timers.processing.first()) || has_moved;
  }

  void remove(const Window& window) {
    remove(window, TimeDomain::event);
    remove(window, TimeDomain::processing);
  }

  std::optional<Millis> next_time(TimeDomain domain) const {
    const std::set<Place>& places = places_[std::to_underlying(domain)];
    if (places.empty()) return std::nullopt;
    return places.begin()->time;
  }

  /// Removes and returns the first window that may have a timer by `now`, or null.
  const Window* take_due(TimeDomain domain, Millis now) {
    const std::set<Place>& places = places_[std::to_underlying(domain)];
    if (places.empty() || places.begin()->time > now) return nullptr;
    const Window* const window = places.begin()->window;
    remove(*window, domain);
    return window;
  }

  friend std::size_t owned_bytes(const WindowTimerIndex& index) {
    return heap_bytes(index.places_[0]) + heap_bytes(index.places_[1]);
  }

 private:
  struct Place {
    bool operator<(const Place& other) const {
      return time != other.time ? time < other.time : *window < *other.window;
    }

    Millis time;
    const Window* window;
  };

  static std::optional<Millis>& indexed_at(const Window& window, TimeDomain domain) {
    return window.triggering.timers.indexed_at[std::to_underlying(domain)];
  }

  [[gnu::always_inline]] bool add(const Window& window, TimeDomain domain, const std::optional<Millis>& first) {
    const std::optional<Millis>& time = indexed_at(window, domain);
    if (!first || (time && *time <= *first)) [[likely]]
      return false;
    move_to(window, domain, *first);
    return true;
  }

  [[gnu::noinline]] void move_to(const Window& window, TimeDomain domain, Millis time) {
    remove(window, domain);
    indexed_at(window, domain) = time;
    places_[std::to_underlying(domain)].insert({time, &window});
  }

  void remove(const Window& window, TimeDomain domain) {
    if (const std::optional<Millis> time = std::exchange(indexed_at(window, domain), std::nullopt))
      places_[std::to_underlying(domain)].erase({*time, &window});
  }

  std::array<std::set<Place>, 2> places_;
};

}  // namespace millrace::detail
