#pragma once

// A trigger decides when a window fires, in place of the window's end. Each window has its own copy, so its members are
// that window's state, and a checkpoint must be able to save it. It has:
//
//   TriggerResult on_element(record, context)
//   TriggerResult on_event_time(timestamp, context)        if it sets such timers
//   TriggerResult on_processing_time(timestamp, context)   likewise
//   void merge(other)                                      if it has state, and the windows are sessions

#include <millrace/engine/serialization/codec.hpp>
#include <millrace/operators/time/timer_chains.hpp>
#include <millrace/operators/time/timer_set.hpp>
#include <millrace/operators/windows/assigners.hpp>

#include <vector>

namespace millrace {

/// To purge is to empty the window. It stays open either way, until its end and any allowed lateness have passed.
enum class TriggerResult : std::uint8_t { proceed, fire, purge, fire_and_purge };

namespace detail {

struct WindowTimers {
  TimerSet& operator[](TimeDomain domain) { return domain == TimeDomain::event ? event : processing; }

  TimerSet event;
  TimerSet processing;

  MILLRACE_SAVED_FIELDS(WindowTimers, event, processing)
};

/// Fires at the window's end, and again for each record that comes within the allowed lateness.
struct AtEnd {};

}  // namespace detail

/// For processing-time windows, the watermark follows the clock.
class TriggerContext {
 public:
  TriggerContext(detail::Bounds window, detail::Millis time, detail::Millis watermark, detail::Millis now,
                 detail::WindowTimers& timers, detail::TimerChains& chains)
      : window_(window), time_(time), watermark_(watermark), now_(now), timers_(timers), chains_(chains) {}

  /// A window includes its start and not its end.
  Timestamp window_start() const { return detail::to_timestamp(window_.start); }
  Timestamp window_end() const { return detail::to_timestamp(window_.end); }

  /// The watermark at which the window is complete.
  Timestamp max_timestamp() const { return window_end() - Duration(1); }

  /// Of the record or the timer in hand.
  Timestamp timestamp() const { return detail::to_timestamp(time_); }
  Timestamp current_watermark() const { return detail::to_timestamp(watermark_); }
  Timestamp current_processing_time() const { return detail::to_timestamp(now_); }

  /// This window's timers, which call the trigger. It has at most one for each time and domain.
  void register_event_time_timer(Timestamp time) { set(timers_.event, time); }
  void delete_event_time_timer(Timestamp time) { timers_.event.erase(detail::to_millis(time)); }
  void register_processing_time_timer(Timestamp time) { set(timers_.processing, time); }
  void delete_processing_time_timer(Timestamp time) { timers_.processing.erase(detail::to_millis(time)); }

 private:
  void set(detail::TimerSet& timers, Timestamp time) {
    chains_.note(timers, detail::to_millis(time));
    timers.insert(detail::to_millis(time));
  }

  detail::Bounds window_;
  detail::Millis time_;
  detail::Millis watermark_;
  detail::Millis now_;
  detail::WindowTimers& timers_;
  detail::TimerChains& chains_;
};

/// Fires on every `count`-th record of a window, and not at its end.
class CountTrigger {
 public:
  /// Throws Error unless `count` is 1 or more.
  explicit CountTrigger(std::int64_t count);

  TriggerResult on_element(const auto& /*record*/, TriggerContext& /*context*/) {
    if (++seen_ < count_) return TriggerResult::proceed;
    seen_ = 0;
    return TriggerResult::fire;
  }

  void merge(const CountTrigger& other) { seen_ += other.seen_; }

 private:
  friend SavedAs<CountTrigger>;

  std::int64_t count_;
  std::int64_t seen_ = 0;
};

/// Fires as a window does by default, and before that at each multiple of `interval` by which it has had new records.
class EarlyTrigger {
 public:
  /// Throws Error unless `interval` is above zero.
  explicit EarlyTrigger(Duration interval, TimeDomain domain = TimeDomain::event);

  TriggerResult on_element(const auto& /*record*/, TriggerContext& context) { return note_record(context); }
  TriggerResult on_event_time(Timestamp time, TriggerContext& context) const;
  static TriggerResult on_processing_time(Timestamp time, TriggerContext& context);
  void merge(const EarlyTrigger& other);

 private:
  friend SavedAs<EarlyTrigger>;

  TriggerResult note_record(TriggerContext& context);

  detail::Millis interval_;
  TimeDomain domain_;
  std::vector<Timestamp> ends_;  // Those that it has timers for. A session's end moves.
};

/// Empties the window each time that `Inner` fires it.
template <class Inner>
class PurgingTrigger {
 public:
  /// It passes each call on to `inner`.
  explicit PurgingTrigger(Inner inner) : inner_(std::move(inner)) {}

  TriggerResult on_element(const auto& record, TriggerContext& context) {
    return purged(inner_.on_element(record, context));
  }

  TriggerResult on_event_time(Timestamp time, TriggerContext& context) {
    if constexpr (requires { inner_.on_event_time(time, context); }) return purged(inner_.on_event_time(time, context));
    return TriggerResult::proceed;
  }

  TriggerResult on_processing_time(Timestamp time, TriggerContext& context) {
    if constexpr (requires { inner_.on_processing_time(time, context); })
      return purged(inner_.on_processing_time(time, context));
    return TriggerResult::proceed;
  }

  void merge(const PurgingTrigger& other) {
    if constexpr (!std::is_empty_v<Inner>) inner_.merge(other.inner_);
  }

 private:
  friend SavedAs<PurgingTrigger>;

  static TriggerResult purged(TriggerResult result) {
    return result == TriggerResult::fire ? TriggerResult::fire_and_purge : result;
  }

  Inner inner_;
};

/// How checkpoints save the built-in triggers.
template <>
struct SavedAs<CountTrigger> {
  using Saved = std::pair<std::int64_t, std::int64_t>;
  static Saved save(const CountTrigger& trigger) { return {trigger.count_, trigger.seen_}; }
  static CountTrigger restore(Saved saved);
};

template <>
struct SavedAs<EarlyTrigger> {
  using Saved = std::tuple<detail::Millis, TimeDomain, std::vector<Timestamp>>;
  static Saved save(const EarlyTrigger& trigger) { return {trigger.interval_, trigger.domain_, trigger.ends_}; }
  static EarlyTrigger restore(Saved saved);
};

template <class Inner>
struct SavedAs<PurgingTrigger<Inner>> {
  static const Inner& save(const PurgingTrigger<Inner>& trigger) { return trigger.inner_; }
  static PurgingTrigger<Inner> restore(Inner inner) { return PurgingTrigger<Inner>(std::move(inner)); }
};

}  // namespace millrace
