#pragma once

#include <millrace/operators/keyed/aggregators/accumulator.hpp>
#include <millrace/operators/keyed/aggregators/gatherer.hpp>
#include <millrace/operators/keyed/keyed_operator.hpp>
#include <millrace/operators/time/lateness.hpp>
#include <millrace/operators/windows/results.hpp>
#include <millrace/operators/windows/saved_panes.hpp>
#include <millrace/operators/windows/window_set.hpp>

namespace millrace::detail {

/// A copy of such a part may still refer to the original, as that of a pointer or an iterator does.
template <class T>
using MayAlias = std::bool_constant<!(std::is_arithmetic_v<T> || std::is_enum_v<T> || TimePoint<T> || TimeSpan<T> ||
                                      (Text<T> && !TextView<T>) || Optional<T> || Variant<T> || Tuple<T> ||
                                      kIsArray<T> || StandardContainer<T> || PlainStruct<T>)>;

/// Whether PaneWindows could run such windows, depending on their size and lateness.
template <class T, class Aggregator, class Windows, class Trigger>
concept MaySharePanes =
    Summarisable<Aggregator> && std::same_as<Windows, FixedWindows> && std::same_as<Trigger, AtEnd> && Copyable<T>;

/// Any kind of time window, with any aggregator and trigger. Each window sees each of its records in arrival order.
/// PaneWindows is the faster way for the aggregations that do not need that.
///
/// Sliding windows that have had the same records share one state. So a key has no more states than it has open
/// windows, nor than twice its records.
template <class K, class In, class KeyOf, class Aggregator, class Windows, class Trigger, class Finisher>
class WindowOperator final
    : public KeyedOperator<WindowOperator<K, In, KeyOf, Aggregator, Windows, Trigger, Finisher>, Aggregator, K,
                           WindowSet<typename Aggregator::State, Trigger>, In, KeyOf> {
  using State = Aggregator::State;
  using Set = WindowSet<State, Trigger>;
  using Window = Set::Window;
  using Base = KeyedOperator<WindowOperator, Aggregator, K, Set, In, KeyOf>;
  using Base::context_;
  using Base::set_timer;
  using Base::store_;
  using typename Base::Ref;

  static constexpr bool kSessions = kIsInstance<Windows, SessionWindows>;
  static constexpr bool kFiresAtEnd = std::same_as<Trigger, AtEnd>;

  /// Sharing takes copies of a state. One that is a record is safe, since each window gets a copy of a record anyway.
  static constexpr bool kSharesStates = [] {
    if constexpr (kSessions || !kFiresAtEnd || !Copyable<State>) {
      return false;
    } else {
      return (std::same_as<State, In> && !kIsInstance<Aggregator, Accumulator>) || !any_part<MayAlias, State, 16>();
    }
  }();

 public:
  static constexpr const char* kSection = "windows";

  WindowOperator(OperatorContext& context, const auto& make, KeyOf key_of, const Windows& windows, Trigger trigger,
                 const Finisher& finisher, LatePolicy late)
      : Base(context, make, std::move(key_of)),
        finisher_(finisher.instance()),
        assigner_(windows),
        trigger_(std::move(trigger)),
        lateness_(context, std::move(late)),
        by_clock_(windows.domain == TimeDomain::processing) {}

  void open() override {
    Base::open();
    open_function(finisher_, context_);
  }

  void close() override {
    close_function(finisher_);
    Base::close();
  }

  void process(Batch& batch) override {
    if (!kFiresAtEnd) now_ = context_.processing_time();
    if (by_clock_) {
      on_wake();
      batch.columns.timestamps.assign(batch.capacity(), this->watermark() + 1);
      batch.ticks.clear();
    }
    Base::process(batch);
    if (by_clock_) on_wake();
  }

  /// The watermark of processing-time windows follows the clock.
  void on_wake() override {
    if (by_clock_) {
      Base::on_wake();
      this->advance(context_.processing_time() - 1);
      if (const std::optional<Millis> next = store_.timers[TimeDomain::event].next_time())
        context_.wake_at_processing_time(shifted(*next, 1));
    }
    Base::on_wake();
  }

  [[gnu::always_inline]] void on_record(Ref entry, auto& record, auto info) {
    Window* const last = entry->value.last();
    const bool fits = takes_shortcut_ && last != nullptr && info.time >= last->bounds.start &&
                      info.time < last->bounds.end && info.watermark < last->bounds.end - 1;
    if (!fits) [[unlikely]]
      return assign(entry, record, info);
    // The key's timer is set for an earlier end, and is put off when it fires.
    if constexpr (kSessions) last->bounds.end = std::max(last->bounds.end, info.time + gap_after(record));
    obey(entry, *last, add_to(entry, *last, record, info));
  }

  [[gnu::always_inline]] void look_ahead([[maybe_unused]] const KeyHash* hashes, [[maybe_unused]] std::size_t row) {
    if constexpr (kIsInstance<State, Gathered>) {
      const KeyId key = store_.guess(hashes[row + KeyedStoreBase::kLead / 2]);
      const Window* const last = key != kNoKey ? store_.read(key).value.last() : nullptr;
      if (last != nullptr && last->state) last->state->prefetch();
    }
  }

  void on_timer(Ref entry, Millis time, [[maybe_unused]] TimeDomain domain) {
    Set& set = entry->value;
    if constexpr (kFiresAtEnd) {
      // Only what the watermark has just completed is due. A window that a late record has made has fired already.
      Window* next = set.after(time);
      if (next != nullptr && next->first_end() - 1 == time) {
        fire(entry, next->reach == 0 ? *next : window_at(set, time + 1));
        next = set.after(time + 1);
      }
      if (next != nullptr) set_timer(entry, next->first_end() - 1);
    } else {
      call_triggers(entry, time, domain);
      if (domain == TimeDomain::processing) return;
    }
    while (Window* const first = set.after(kStartOfTime)) {
      if (expiry(first->bounds.end) > time) return set_timer(entry, expiry(first->bounds.end));
      set.erase(*first);
    }
  }

  void save_entries(Snapshot& snapshot) {
    lateness_.save(snapshot);
    Base::save_entries(snapshot);
  }

  void restore_entries(const Restored& restored) {
    lateness_.restore(restored, this->watermark());
    if constexpr (MaySharePanes<In, Aggregator, Windows, Trigger>) restore_from_panes(restored);
    Base::restore_entries(restored);
    if constexpr (!kFiresAtEnd) {
      store_.for_each([this](Ref entry) {
        for (Window* each = entry->value.after(kStartOfTime); each; each = entry->value.after(each->bounds.end)) {
          remind(entry, *each, TimeDomain::event);
          remind(entry, *each, TimeDomain::processing);
        }
      });
    }
  }

 private:
  /// A job that allowed no lateness kept panes. Each window that they would have fired is made from them.
  void restore_from_panes(const Restored& restored) {
    KeyedStore<K, PanesOf<Aggregator>> saved;
    restore_panes(saved, restored, this->function_, [](auto& panes) { return std::move(panes); });
    const Grid grid = assigner_.grid();
    saved.for_each_due(TimeDomain::event, kEndOfTime, [&](auto old, Millis time) {
      const Ref entry = store_.insert(hash_key(old->key), old->key, [] { return Set(); });
      set_timer(entry, time);
      for (Millis end = time + 1; !old->value.empty(); end = std::max(end + grid.slide, old->value.first_end())) {
        if (auto summary = old->value.fire(end, summary_merger(this->function_)))
          entry->value.insert({{end - grid.size, end}, std::move(summary->state), {trigger_}});
      }
    });
  }

  Millis expiry(Millis end) const { return lateness_.deadline(end - 1); }

  Millis gap_after(const auto& record) {
    const Duration gap = assigner_.gap_of(record);
    return gap.count() > 0 && gap.count() <= kTimeLimit ? gap.count() : checked_span(gap, 1, "a session's gap");
  }

  /// Adds a record to each of its windows that has not expired.
  template <class T>
  [[gnu::noinline]] void assign(Ref entry, T& record, auto info) {
    const Millis time = std::clamp(info.time, -kTimeLimit, kTimeLimit);
    if constexpr (kSessions) {
      if (Window* const window = merge_sessions(entry->value, {time, time + gap_after(record)}, info.watermark))
        return admit(entry, *window, record, info);
    } else {
      const auto takes_it = [&](Millis end) { return end > time && expiry(end) > info.watermark; };
      const Bounds latest = assigner_.latest_at(time);
      if (takes_it(latest.end) && assigner_.disjoint())
        return admit(entry, find_or_open(entry->value, latest), record, info);
      if constexpr (Copyable<T>) {
        if (takes_it(latest.end)) return assign_to_overlapping(entry, record, info, latest.end, takes_it);
      }
    }
    if (lateness_.deadline(info.time) <= info.watermark)
      lateness_.reject(record, info.input, info.time, info.watermark);
  }

  /// The latest window goes first, as in Flink.
  template <class T>
  void assign_to_overlapping(Ref entry, const T& record, auto info, Millis end, auto takes_it) {
    const Grid& grid = assigner_.grid();
    const Millis first_open = std::max(grid.first_end_after(info.time), grid.first_open_end(info.watermark));
    if constexpr (kSharesStates) open_shared(entry->value, first_open, end);
    while (takes_it(end)) {
      Window& window = kSharesStates && end >= first_open ? *entry->value.after(end - 1) : window_at(entry->value, end);
      end = window.first_end() - grid.slide;
      T copy = record;
      admit(entry, window, copy, info);
    }
  }

  Window& find_or_open(Set& set, Bounds bounds) {
    Window* const found = set.after(bounds.end - 1);
    return found != nullptr && found->bounds.end == bounds.end ? *found : set.insert({bounds, {}, {trigger_}});
  }

  /// The sliding window with this end, with a state of its own.
  Window& window_at(Set& set, Millis end) {
    if constexpr (kSessions) {
      std::unreachable();
    } else {
      split_after(set, end);
      split_after(set, end - assigner_.grid().slide);
      return find_or_open(set, {end - assigner_.grid().size, end});
    }
  }

  /// Makes sure that no window up to this end shares its state with a later one.
  void split_after(Set& set, Millis end) {
    Window* const shared = set.after(end);
    if (shared == nullptr || shared->first_end() > end) return;
    const Grid& grid = assigner_.grid();
    Window earlier{{end - grid.size, end}, copy_of(shared->state), {trigger_}, false, end - shared->first_end()};
    shared->reach = shared->bounds.end - end - grid.slide;
    set.insert(std::move(earlier));
  }

  /// A program that shares no states may have been restored from one that did.
  static std::optional<State> copy_of(const std::optional<State>& state) {
    if constexpr (kSharesStates) {
      return state;
    } else {
      return from_bytes<std::optional<State>>(to_bytes(state));
    }
  }

  /// Opens all the windows that end from `first` to `last`, such that none shares its state with one outside them.
  void open_shared(Set& set, Millis first, Millis last) {
    const Grid& grid = assigner_.grid();
    split_after(set, first - grid.slide);
    split_after(set, last);
    while (first <= last) {
      const Window* next = set.after(first - 1);
      if (next == nullptr || next->first_end() > first) {
        const Millis end = next == nullptr ? last : std::min(last, next->first_end() - grid.slide);
        next = &set.insert({{end - grid.size, end}, {}, {}, false, end - first});
      }
      first = next->bounds.end + grid.slide;
    }
  }

  /// The session that `bounds` belongs to, having swallowed all that it touches. Null if that has expired.
  Window* merge_sessions(Set& set, Bounds bounds, Millis watermark) {
    const auto touching_after = [&](Millis time) {
      Window* const window = set.after(time);
      return window != nullptr && window->bounds.start <= bounds.end ? window : nullptr;
    };
    Window* first = touching_after(bounds.start - 1);
    // A session that the record's own input has left behind is only still here because another input is slow.
    while (first != nullptr && expiry(first->bounds.end) <= watermark) first = touching_after(first->bounds.end);
    if (first == nullptr) return expiry(bounds.end) > watermark ? &find_or_open(set, bounds) : nullptr;
    const Millis first_end = first->bounds.end;
    while (Window* const next = touching_after(first_end)) {
      swallow(*first, *next);
      bounds.end = std::max(bounds.end, next->bounds.end);
      set.erase(*next);
      first = set.after(first_end - 1);
    }
    first->bounds = {std::min(first->bounds.start, bounds.start), std::max(first_end, bounds.end)};
    return first;
  }

  void swallow(Window& window, Window& later) {
    if (window.state && later.state) this->function_.merge(*window.state, *later.state);
    if (!window.state && later.state) window.state.emplace(*std::move(later.state));
    window.has_fired = window.has_fired || later.has_fired;
    if constexpr (!kFiresAtEnd) {
      if constexpr (!std::is_empty_v<Trigger>) window.triggering.trigger.merge(later.triggering.trigger);
      window.triggering.timers.event.merge(later.triggering.timers.event);
      window.triggering.timers.processing.merge(later.triggering.timers.processing);
    }
  }

  /// For a window that may be new, or already complete.
  void admit(Ref entry, Window& window, auto& record, auto info) {
    const bool is_complete = window.bounds.end - 1 <= this->watermark();
    set_timer(entry, kFiresAtEnd && !is_complete ? window.first_end() - 1 : expiry(window.bounds.end));
    const TriggerResult result = add_to(entry, window, record, info);
    obey(entry, window, kFiresAtEnd && is_complete ? TriggerResult::fire : result);
  }

  [[gnu::always_inline]] TriggerResult add_to([[maybe_unused]] Ref entry, Window& window, auto& record, auto info) {
    TriggerResult result = TriggerResult::proceed;
    if constexpr (!kFiresAtEnd) {
      const WindowTimers& timers = window.triggering.timers;
      const auto [event, processing] = std::pair(timers.event.first(), timers.processing.first());
      TriggerContext context = trigger_context(window, info.time);
      result = window.triggering.trigger.on_element(std::as_const(record), context);
      if (timers.event.starts_before(event)) remind(entry, window, TimeDomain::event);
      if (timers.processing.starts_before(processing)) remind(entry, window, TimeDomain::processing);
    }
    if constexpr (kIsInstance<In, TwoInputs>) {
      this->function_.template add<info.input>(window.state ? *window.state : window.state.emplace(), record);
    } else {
      fold(this->function_, window.state, record);
    }
    return result;
  }

  /// Has call_triggers() come to this window at its first timer, if it has one.
  [[gnu::noinline]] void remind(Ref entry, Window& window, TimeDomain domain) {
    const std::optional<Millis> time = window.triggering.timers[domain].first();
    if (!time) return;
    auto& reminders = entry->value.reminders;
    if (!reminders) reminders = std::make_unique<std::remove_reference_t<decltype(*reminders)>>();
    (*reminders)[std::to_underlying(domain)].emplace(*time, window.bounds.end);
    set_timer(entry, *time, domain);
  }

  void call_triggers(Ref entry, Millis time, TimeDomain domain) {
    if (!entry->value.reminders) return;
    now_ = store_.timers.processing_time(context_);
    auto& reminders = (*entry->value.reminders)[std::to_underlying(domain)];
    while (!reminders.empty() && reminders.begin()->first <= time) {
      // If it was a session's, this finds the one that it has grown into.
      Window* const window = entry->value.after(reminders.extract(reminders.begin()).value().second - 1);
      if (window == nullptr) continue;
      for (TimerSet& timers = window->triggering.timers[domain]; timers.first() && *timers.first() <= time;) {
        this->cursor_.check_running();
        const Millis due = *timers.first();
        timers.erase(due);
        chains_.enter(timers, due, domain == TimeDomain::event && this->watermark() == kEndOfTime);
        obey(entry, *window, ask_trigger(*window, domain, due));
        chains_.leave();
      }
      remind(entry, *window, TimeDomain::event);
      remind(entry, *window, TimeDomain::processing);
    }
    if (!reminders.empty()) set_timer(entry, reminders.begin()->first, domain);
  }

  TriggerResult ask_trigger(Window& window, TimeDomain domain, Millis time) {
    Trigger& trigger = window.triggering.trigger;
    TriggerContext context = trigger_context(window, time);
    if constexpr (requires { trigger.on_event_time(Timestamp(), context); }) {
      if (domain == TimeDomain::event) return trigger.on_event_time(to_timestamp(time), context);
    }
    if constexpr (requires { trigger.on_processing_time(Timestamp(), context); }) {
      if (domain == TimeDomain::processing) return trigger.on_processing_time(to_timestamp(time), context);
    }
    throw Error("the trigger has set a timer, but has no {}(timestamp, context). Add it.",
                domain == TimeDomain::event ? "on_event_time" : "on_processing_time");
  }

  TriggerContext trigger_context(Window& window, Millis time) {
    return {window.bounds, time, this->watermark(), now_, window.triggering.timers, chains_};
  }

  [[gnu::always_inline]] void obey(Ref entry, Window& window, TriggerResult result) {
    if (result == TriggerResult::fire || result == TriggerResult::fire_and_purge) fire(entry, window);
    if (result == TriggerResult::purge || result == TriggerResult::fire_and_purge) window.state.reset();
  }

  [[gnu::noinline]] void fire(Ref entry, Window& window) {
    if (!window.state) return;
    const Row row = this->cursor_.row;
    this->emit_as(entry, window.bounds.end - 1);
    ToFinisher<decltype(finisher_), K> out{
        finisher_, entry->key, {window.bounds, std::exchange(window.has_fired, true), this->watermark()}, context_};
    if (kFiresAtEnd && lateness_.policy.allowance == 0) {
      this->function_.emit(entry->key, *std::move(window.state), out);
    } else if constexpr (EmitsAndKeeps<Aggregator>) {
      this->function_.emit(entry->key, std::as_const(*window.state), out);
    }
    if (row < Cursor::kFirstSyntheticRow) this->cursor_.row = row;
  }

  /// Whether a record within a key's last window needs nothing but to be added to it.
  bool has_shortcut() const {
    if constexpr (kSessions) {
      return kFiresAtEnd;
    } else {
      return assigner_.disjoint();
    }
  }

  decltype(std::declval<const Finisher&>().instance()) finisher_;
  std::conditional_t<kSessions, Windows, WindowFinder> assigner_;
  Trigger trigger_;
  Lateness lateness_;
  bool by_clock_;
  bool takes_shortcut_ = has_shortcut();
  Millis now_ = 0;
  TimerChains chains_;
};

}  // namespace millrace::detail
