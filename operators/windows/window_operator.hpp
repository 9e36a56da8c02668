#pragma once

#include <millrace/operators/time/lateness.hpp>
#include <millrace/operators/time/timed_operator.hpp>
#include <millrace/operators/windows/panes.hpp>
#include <millrace/operators/windows/results.hpp>
#include <millrace/operators/windows/summaries.hpp>
#include <millrace/operators/windows/window_set.hpp>

namespace millrace::detail {

template <class T, class Windows, class Trigger, class Finisher>
struct WindowSettings {
  Windows windows;
  Trigger trigger;
  Finisher finisher;
  LatePolicy<T> late{};
};

/// Whether PaneWindows could run such windows, depending on their size and lateness.
template <class T, class Aggregator, class Windows, class Trigger>
concept MaySharePanes =
    Summarisable<Aggregator> && std::same_as<Windows, FixedWindows> && std::same_as<Trigger, AtEnd> && Copyable<T>;

/// Any kind of time window, with any aggregator and trigger. Each window has its own state, and sees each of its
/// records in arrival order. PaneWindows is the faster way for the aggregations that do not need that.
template <class K, class T, class KeyOf, class Aggregator, class Windows, class Trigger, class Finisher>
class WindowOperator final : public TimedOperator<WindowOperator<K, T, KeyOf, Aggregator, Windows, Trigger, Finisher>,
                                                  K, T, KeyOf, WindowSet<typename Aggregator::State, Trigger>> {
  using Set = WindowSet<typename Aggregator::State, Trigger>;
  using Window = Set::Window;
  using Base = TimedOperator<WindowOperator, K, T, KeyOf, Set>;
  using Base::context_;
  using Base::watermark_;
  using typename Base::Entry;
  friend Base;

  static constexpr bool kSessions = kIsInstance<Windows, SessionWindows>;
  static constexpr bool kFiresAtEnd = std::same_as<Trigger, AtEnd>;

 public:
  using Function = Aggregator;
  static constexpr const char* kSection = "windows";

  template <class Make>
  WindowOperator(OperatorContext& context, const Make& make, KeyOf key_of,
                 const WindowSettings<T, Windows, Trigger, Finisher>& settings)
      : Base(context, std::move(key_of), settings.late.allowance),
        aggregator_(make()),
        finisher_(settings.finisher.instance()),
        assigner_(settings.windows),
        trigger_(settings.trigger),
        late_(settings.late),
        by_clock_(settings.windows.domain == TimeDomain::processing) {}

  void open() override {
    open_function(aggregator_, context_);
    open_function(finisher_, context_);
  }

  void process(Batch& batch) override {
    follow_clock();
    if (by_clock_) {
      this->add_rows(batch, 0, batch.size(),
                     [this](std::size_t /*row*/) { return std::pair(watermark_ + 1, watermark_); });
    } else {
      // Only global windows take an input with no event time.
      if (batch.columns.timestamps.empty()) batch.columns.timestamps.resize(batch.capacity(), kStartOfTime);
      Base::process(batch);
    }
    follow_clock();
  }

  void on_wake() override { follow_clock(); }

  void close() override {
    close_function(finisher_);
    close_function(aggregator_);
  }

  void restore(const Restored& restored) override {
    Base::restore(restored);
    if constexpr (MaySharePanes<T, Aggregator, Windows, Trigger>) restore_panes(restored);
  }

 private:
  void on_restored(Entry& entry, bool /*allowance_changed*/) {
    clock_agenda_.adopt(entry.value.clock_booking, &entry);
    if constexpr (!kFiresAtEnd) {
      for (const Window& window : entry.value.windows) entry.value.timers.add(window);
    }
  }

  /// A job that allowed no lateness kept panes. Each window that they would have fired is made from them.
  void restore_panes(const Restored& restored) {
    using Summary = Summariser<Aggregator>::Summary;
    Summariser<Aggregator> summariser{aggregator_};
    const auto merge = [&summariser](Summary& summary, const Summary& other) { summariser.merge(summary, other); };
    const Grid grid = assigner_.grid();
    this->template restore_converted<Panes<Summary>>(restored, "panes", [&](Entry& entry, Panes<Summary>& panes) {
      for (Millis end = panes.booking.time.value_or(0) + 1; !panes.unused();
           end = std::max(end + grid.slide, panes.first_end())) {
        std::optional<Summary> summary = panes.fire(end, merge);
        if (!summary) continue;
        window_at(entry.value, {end - grid.size, end}).state.emplace(summariser.state_of(*std::move(summary)));
        this->book(entry, end - 1);
      }
    });
  }

  [[gnu::always_inline]] void add(Entry& entry, T& record, Millis time, Millis watermark) {
    const Window* const latest = entry.value.latest;
    const bool fits = latest != nullptr && time >= latest->bounds.start && time < latest->bounds.end &&
                      watermark < latest->bounds.end - 1;
    if (!fits) [[unlikely]]
      return assign(entry, record, time, watermark);
    if constexpr (!kFiresAtEnd) return add_to(entry, *latest, record, time);
    // The key's booking is for an earlier end, and is put off when it comes.
    if constexpr (kSessions) latest->bounds.end = std::max(latest->bounds.end, time + gap_after(record));
    aggregator_.add(*latest->state, record);
  }

  [[gnu::noinline]] void assign(Entry& entry, T& record, Millis time, Millis watermark) {
    bool accepted = false;
    if constexpr (kSessions) {
      time = std::clamp(time, -kTimeLimit, kTimeLimit);
      const Window* const window = merge_sessions(entry.value, {time, time + gap_after(record)}, watermark);
      accepted = window != nullptr;
      if (accepted) add_to(entry, *window, record, time);
    } else {
      const std::span<const Bounds> all = assigner_.around(time);
      for (std::size_t index = 0; index < all.size() && expiry(all[index]) > watermark; ++index, accepted = true) {
        const bool is_last = index + 1 == all.size() || expiry(all[index + 1]) <= watermark;
        if (is_last) {
          add_to(entry, window_at(entry.value, all[index]), record, time);
        } else {
          add_copy_to(entry, window_at(entry.value, all[index]), record, time);
        }
      }
    }
    if (!accepted && this->allowance_.deadline(time) <= watermark)
      reject_late(late_, record, time, watermark, context_);
  }

  Millis gap_after(const T& record) {
    const Duration gap = assigner_.gap_of(record);
    return gap.count() > 0 && gap.count() <= kTimeLimit ? gap.count() : checked_span(gap, 1, "a session's gap");
  }

  Millis expiry(Bounds bounds) const { return this->allowance_.deadline(bounds.end - 1); }

  const Window& window_at(Set& set, Bounds bounds) {
    auto found = set.windows.lower_bound(bounds.end);
    if (found == set.windows.end() || found->bounds.end != bounds.end)
      found = set.windows.insert(found, Window{bounds, {trigger_}});
    return *found;
  }

  /// The session that `bounds` belongs to, having swallowed all that it touches. Null if that has expired.
  const Window* merge_sessions(Set& set, Bounds bounds, Millis watermark) {
    auto first = set.windows.lower_bound(bounds.start);
    // A session that the record's own input has left behind is only still here because another input is slow.
    while (first != set.windows.end() && first->bounds.start <= bounds.end && expiry(first->bounds) <= watermark)
      ++first;
    if (first == set.windows.end() || first->bounds.start > bounds.end)
      return expiry(bounds) > watermark ? &window_at(set, bounds) : nullptr;
    for (auto next = std::next(first); next != set.windows.end() && next->bounds.start <= bounds.end;
         next = set.windows.erase(next)) {
      if constexpr (!kFiresAtEnd) set.timers.remove(*next);
      swallow(*first, *next);
      bounds.end = std::max(bounds.end, next->bounds.end);
    }
    first->bounds = {std::min(first->bounds.start, bounds.start), std::max(first->bounds.end, bounds.end)};
    return &*first;
  }

  void swallow(const Window& window, const Window& later) {
    if (window.state && later.state) aggregator_.merge(*window.state, *later.state);
    if (!window.state && later.state) window.state.emplace(*std::move(later.state));
    window.has_fired = window.has_fired || later.has_fired;
    if constexpr (!kFiresAtEnd) {
      if constexpr (!std::is_empty_v<Trigger>) window.triggering.trigger.merge(later.triggering.trigger);
      window.triggering.timers.event.merge(later.triggering.timers.event);
      window.triggering.timers.processing.merge(later.triggering.timers.processing);
    }
  }

  void add_copy_to(Entry& entry, const Window& window, const T& record, Millis time) {
    if constexpr (Copyable<T>) {
      T copy = record;
      add_to(entry, window, copy, time);
    }
  }

  void add_to(Entry& entry, const Window& window, T& record, Millis time) {
    TriggerResult result = TriggerResult::proceed;
    if constexpr (kFiresAtEnd) {
      if (window.bounds.end - 1 <= watermark_) result = TriggerResult::fire;
      this->book(entry, result == TriggerResult::fire ? expiry(window.bounds) : window.bounds.end - 1);
      entry.value.latest = has_no_neighbours(entry.value, window) ? &window : nullptr;
    } else {
      TriggerContext context = trigger_context(window, time);
      result = window.triggering.trigger.on_element(std::as_const(record), context);
      if (entry.value.timers.add(window)) book_next_timers(entry);
      this->book(entry, expiry(window.bounds));
      if constexpr (!kSessions) entry.value.latest = assigner_.disjoint() ? &window : nullptr;
    }
    if (window.state) {
      aggregator_.add(*window.state, record);
    } else {
      window.state.emplace(aggregator_.start(record));
    }
    obey(entry, window, result);
  }

  bool has_no_neighbours(const Set& set, const Window& window) const {
    if constexpr (kSessions) {
      return &window == &*set.windows.rbegin();
    } else {
      return assigner_.disjoint();
    }
  }

  void on_due(Entry& entry, Millis time) {
    auto& windows = entry.value.windows;
    if constexpr (kFiresAtEnd) {
      auto next = windows.upper_bound(time);
      // Only what the watermark has just completed is due. A window that a late record has made has fired already.
      if (next != windows.end() && next->bounds.end - 1 == time) fire(entry, *next++);
      if (next != windows.end())
        this->book(entry,
                   std::min(next->bounds.end - 1,
                            expiry(windows.begin()->bounds) > time ? expiry(windows.begin()->bounds) : kEndOfTime));
    } else {
      call_timers(entry, TimeDomain::event, time);
    }
    while (!windows.empty() && expiry(windows.begin()->bounds) <= time) {
      if (entry.value.latest == &*windows.begin()) entry.value.latest = nullptr;
      if constexpr (!kFiresAtEnd) entry.value.timers.remove(*windows.begin());
      windows.erase(windows.begin());
    }
    if constexpr (!kFiresAtEnd) book_next_timers(entry);
    if (!windows.empty()) this->book(entry, expiry(windows.begin()->bounds));
  }

  void call_timers(Entry& entry, TimeDomain domain, Millis time) {
    while (const Window* const taken = entry.value.timers.take_due(domain, time)) {
      const Window& window = *taken;
      TimerSet& timers =
          domain == TimeDomain::event ? window.triggering.timers.event : window.triggering.timers.processing;
      while (timers.first() && *timers.first() <= time) {
        context_.cursor().check_running();
        const Millis due = *timers.first();
        timers.erase(due);
        chains_.enter(timers, due, domain == TimeDomain::event && watermark_ == kEndOfTime);
        obey(entry, window, ask_trigger(window, domain, due));
      }
      entry.value.timers.add(window);
    }
    chains_.leave();
  }

  TriggerResult ask_trigger(const Window& window, TimeDomain domain, Millis time) {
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

  TriggerContext trigger_context(const Window& window, Millis time) {
    return {window.bounds, time, watermark_, now_, window.triggering.timers, chains_};
  }

  [[gnu::noinline]] void book_next_timers(Entry& entry) {
    if (const std::optional<Millis> next = entry.value.timers.next_time(TimeDomain::event)) this->book(entry, *next);
    if (const std::optional<Millis> next = entry.value.timers.next_time(TimeDomain::processing))
      clock_agenda_.book(entry.value.clock_booking, *next, &entry);
  }

  void obey(Entry& entry, const Window& window, TriggerResult result) {
    if (result == TriggerResult::fire || result == TriggerResult::fire_and_purge) fire(entry, window);
    if (result == TriggerResult::purge || result == TriggerResult::fire_and_purge) window.state.reset();
  }

  void fire(Entry& entry, const Window& window) {
    if (!window.state) return;
    const Row row = context_.cursor().row;
    this->emit_as(entry, window.bounds.end - 1);
    ToFinisher<decltype(finisher_), K> out{
        finisher_, entry.key, {window.bounds, std::exchange(window.has_fired, true), watermark_}, context_};
    if (kFiresAtEnd && late_.allowance == 0) {
      aggregator_.emit(entry.key, *std::move(window.state), out);
    } else if constexpr (EmitsAndKeeps<Aggregator>) {
      aggregator_.emit(entry.key, std::as_const(*window.state), out);
    }
    if (row < Cursor::kFirstSyntheticRow) context_.cursor().row = row;
  }

  void follow_clock() {
    if (kFiresAtEnd && !by_clock_) return;
    now_ = context_.processing_time();
    if constexpr (!kFiresAtEnd) {
      while (clock_agenda_.has_call_by(now_)) {
        const auto [entry, call] = this->pop(clock_agenda_);
        if (call.due) {
          call_timers(entry, TimeDomain::processing, call.time);
          book_next_timers(entry);
        }
        this->release(entry);
      }
      if (const std::optional<Millis> next = clock_agenda_.next_time()) context_.wake_at_processing_time(*next);
    }
    if (!by_clock_) return;
    this->advance(now_ - 1);
    if (const std::optional<Millis> next = this->agenda_.next_time())
      context_.wake_at_processing_time(shifted(*next, 1));
  }

  Aggregator aggregator_;
  decltype(std::declval<const Finisher&>().instance()) finisher_;
  std::conditional_t<kSessions, Windows, WindowFinder> assigner_;
  Trigger trigger_;
  LatePolicy<T> late_;
  bool by_clock_;
  Millis now_ = 0;
  Agenda clock_agenda_;
  TimerChains chains_;
};

}  // namespace millrace::detail
