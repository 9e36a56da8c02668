#pragma once

#include <millrace/operators/time/timer_set.hpp>

#include <map>
#include <utility>

namespace millrace::detail {

/// Stops a timer that would set itself again for ever.
///
/// A timer joins the chain of the one whose call sets it, if nothing stands between the two: its time is no later, or
/// the input has ended, so that all times have come. Timers that records set start new chains, so any number is fine.
class TimerChains {
 public:
  /// The timer of `timers` at `time` is about to be called. Throws Error if its chain is too long.
  void enter(const TimerSet& timers, Millis time, bool input_has_ended) {
    calling_ = &timers;
    horizon_ = input_has_ended ? kEndOfTime : time;
    length_ = 1;
    if (!lengths_.empty()) [[unlikely]]
      follow(time);
  }

  /// Call it before each timer is set.
  void note(const TimerSet& timers, Millis time) {
    if (&timers == calling_ && time <= horizon_) [[unlikely]]
      extend(time);
  }

  /// The call is over.
  void leave() { calling_ = nullptr; }

 private:
  void follow(Millis time);
  void extend(Millis time);

  const TimerSet* calling_ = nullptr;
  Millis horizon_ = 0;
  int length_ = 0;
  Millis latest_ = kStartOfTime;                               // Of the times in lengths_.
  std::map<std::pair<const TimerSet*, Millis>, int> lengths_;  // For the waiting timers that are not first in a chain.
};

}  // namespace millrace::detail
