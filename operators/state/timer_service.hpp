#pragma once

#include <millrace/engine/runtime/operator.hpp>
#include <millrace/operators/state/timer_queue.hpp>

namespace millrace::detail {

/// A keyed operator's two clocks, and for each of them its keys' timers.
class TimerService {
 public:
  Millis watermark() const { return watermark_; }

  /// Returns whether event-time timers should now fire.
  bool raise_watermark(Millis watermark) {
    if (watermark <= watermark_ && !std::exchange(is_behind_, false)) return false;
    watermark_ = std::max(watermark_, watermark);
    return true;
  }

  /// The job's clock. It is read once, and then stands still until forget_processing_time().
  Millis processing_time(const OperatorContext& context) {
    return processing_time_ ? *processing_time_ : processing_time_.emplace(context.processing_time());
  }
  void forget_processing_time() { processing_time_.reset(); }

  template <class Self>
  auto& operator[](this Self& self, TimeDomain domain) {
    return self.queues_[std::to_underlying(domain)];
  }

  bool has_timer(KeyId key) const { return queues_[0].time_of(key) || queues_[1].time_of(key); }
  std::size_t bytes() const { return queues_[0].bytes() + queues_[1].bytes(); }

  /// Takes the latest watermark of any saved instance, so as not to go back on what one of them has done.
  void restore_watermark(const Restored& restored);

 private:
  std::array<TimerQueue, 2> queues_;
  Millis watermark_ = kStartOfTime;
  bool is_behind_ = false;  // Some restored keys had not seen watermark_, and are called as soon as any is repeated.
  std::optional<Millis> processing_time_;
};

/// How checkpoints hold a key's timer.
struct SavedTimer {
  std::optional<Millis> time;

  MILLRACE_SAVED_FIELDS(SavedTimer, time)
};

/// By TimeDomain.
using SavedTimers = std::pair<SavedTimer, SavedTimer>;

/// The schema of a key and its value, where the value is a record, with SavedTimers as two more fields.
Schema with_timers(Schema key_and_value);

}  // namespace millrace::detail
