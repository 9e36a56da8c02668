#pragma once

#include <chrono>
#include <cstdint>
#include <limits>

namespace millrace {

/// A span of time. Coarser std::chrono durations convert to it.
using Duration = std::chrono::milliseconds;

/// A moment in UTC, to the millisecond.
using Timestamp = std::chrono::sys_time<Duration>;

/// Event time is what the records say, and moves with the watermark. Processing time is what the job's clock says.
enum class TimeDomain : std::uint8_t { event, processing };

namespace detail {

/// A timestamp or a duration inside the engine.
using Millis = std::int64_t;

/// The watermark before any other, and the timestamp of a record that has none.
inline constexpr Millis kStartOfTime = std::numeric_limits<Millis>::min();
inline constexpr Millis kEndOfTime = std::numeric_limits<Millis>::max();

/// Records' times and the lengths of windows are kept within this, so that no sum of a few of them can overflow.
inline constexpr Millis kTimeLimit = Millis{1} << 60;

constexpr Millis to_millis(Timestamp time) { return time.time_since_epoch().count(); }
constexpr Timestamp to_timestamp(Millis time) { return Timestamp(Duration(time)); }

/// `time + span`, stopping at either end of time.
constexpr Millis shifted(Millis time, Millis span) {
  Millis sum = 0;
  if (!__builtin_add_overflow(time, span, &sum)) return sum;
  return span < 0 ? kStartOfTime : kEndOfTime;
}

/// The greatest multiple of `step` that is not above `time`.
constexpr Millis round_down(Millis time, Millis step) {
  const Millis rest = time % step;
  return time - (rest < 0 ? rest + step : rest);
}

/// Throws Error, naming `what`, unless `span` is at least `least` and within the limit.
Millis checked_span(Duration span, Millis least, const char* what);

}  // namespace detail
}  // namespace millrace
