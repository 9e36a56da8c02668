#pragma once

#include <millrace/operators/state/sorted_list.hpp>
#include <millrace/operators/windows/triggers.hpp>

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

/// One open window of one key. It may also stand for the sliding windows before it that have had the same records.
template <class State, class Trigger>
struct OpenWindow {
  const Millis& end() const { return bounds.end; }
  Millis first_end() const { return bounds.end - reach; }
  friend std::size_t owned_bytes(const OpenWindow& window) { return heap_bytes(window.state); }

  Bounds bounds;
  std::optional<State> state{};  ///< Empty after a purge.
  TriggerState<Trigger> triggering;
  bool has_fired = false;
  Millis reach = 0;  ///< How much earlier the first of those windows ends.

  MILLRACE_SAVED_FIELDS(OpenWindow, bounds, triggering, state, has_fired, reach)
};

/// One key's windows, in the order of their ends. A session may grow in place, since sessions never overlap.
///
/// An insertion or an erasure may move any window.
template <class State, class Trigger>
class WindowSet {
 public:
  using Window = OpenWindow<State, Trigger>;

  bool empty() const { return !last_ && earlier_.empty(); }

  /// The window that ends last, or null. It is also null from when that is erased until a later one opens.
  auto* last(this auto& self) { return self.last_ ? &*self.last_ : nullptr; }

  /// The first window that ends after `time`, or null.
  [[gnu::always_inline]] Window* after(Millis time) {
    if (time == kEndOfTime) return nullptr;
    if (Window* const found = earlier_.empty() ? nullptr : earlier_.first_from(time + 1)) return found;
    return last_ && last_->bounds.end > time ? &*last_ : nullptr;
  }

  Window& insert(Window&& window) {
    if (after(window.bounds.end) != nullptr) return earlier_.insert(std::move(window));
    if (last_) earlier_.insert(*std::move(last_));
    return last_.emplace(std::move(window));
  }

  void erase(Window& window) {
    if (&window == last()) return last_.reset();
    earlier_.erase(window.bounds.end);
  }

  friend std::size_t owned_bytes(const WindowSet& set) {
    return heap_bytes(set.last_) + heap_bytes(set.earlier_) + heap_bytes(set.reminders);
  }

 private:
  friend Coding<WindowSet, Form::opaque>;

  std::optional<Window> last_;  // Most records go here, so it lies in the key's entry.
  SortedList<Window, &Window::end> earlier_;

 public:
  /// By domain: the time and the end of each window that may have a trigger's timer then, so that a timer finds its
  /// window without a look at the others. They are not saved, but rebuilt.
  std::unique_ptr<std::array<std::set<std::pair<Millis, Millis>>, 2>> reminders;
};

/// It is saved as a record that has a std::set of the windows.
template <class State, class Trigger>
struct Coding<WindowSet<State, Trigger>, Form::opaque> {
  using Set = WindowSet<State, Trigger>;

  static Schema schema(Enclosing& enclosing) {
    const auto windows = [](Enclosing& outer) {
      return schema_of_parts(Schema::Kind::set, {Coding<typename Set::Window>::schema}, outer);
    };
    return schema_of_record(typeid(Set), {{"windows", windows}}, nullptr, enclosing);
  }

  static void encode(Encoder& out, const Set& set) {
    out.write_count(set.earlier_.size() + (set.last_ ? 1 : 0));
    for (const auto& window : set.earlier_) detail::encode(out, window);
    if (set.last_) detail::encode(out, *set.last_);
  }

  static Set decode(Decoder& in) {
    Set set;
    for (std::uint64_t left = in.read_count(); left > 0; --left) set.insert(detail::decode<typename Set::Window>(in));
    return set;
  }
};

}  // namespace millrace::detail
