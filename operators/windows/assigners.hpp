#pragma once

// The kinds of time window. A window is [start, end), and fires when the watermark reaches its last millisecond.

#include <millrace/engine/base/record.hpp>
#include <millrace/engine/base/time.hpp>

#include <algorithm>
#include <concepts>
#include <memory>
#include <string>

namespace millrace {
namespace detail {

/// Windows of `size` that start at `offset` plus any multiple of `slide`.
struct Grid {
  /// Both take any time. Beyond the limit, windows are empty anyway.
  Millis first_end_after(Millis time) const {
    return round_down(std::clamp(time, -2 * kTimeLimit, 2 * kTimeLimit) - offset - size, slide) + offset + size + slide;
  }
  Millis last_end_around(Millis time) const {
    return round_down(std::clamp(time, -2 * kTimeLimit, 2 * kTimeLimit) - offset, slide) + offset + size;
  }

  /// The end of the first window that this watermark has not fired.
  Millis first_open_end(Millis watermark) const { return first_end_after(shifted(watermark, 1)); }

  Millis size = 1;
  Millis slide = 1;
  Millis offset = 0;
};

struct Bounds {
  Millis start;
  Millis end;

  MILLRACE_SAVED_FIELDS(Bounds, start, end)
};

}  // namespace detail

/// Windows whose bounds follow from a record's time alone.
struct FixedWindows {
  enum class Kind : std::uint8_t { grid, daily, global };

  /// Goes by the job's clock as each record arrives, and not by event time. No record is late.
  FixedWindows in_processing_time() const { return {kind, grid, zone, TimeDomain::processing}; }

  /// For Millrace's own headers.
  Kind kind;
  detail::Grid grid{};
  std::string zone{};
  TimeDomain domain = TimeDomain::event;
};

/// Windows of `size`, one after another. They start at multiples of it from 1970 in UTC, plus `offset`.
FixedWindows tumbling(Duration size, Duration offset = {});

/// Windows of `size` that start every `slide`. If that is longer, a record between two windows is in none.
FixedWindows sliding(Duration size, Duration slide, Duration offset = {});

/// From midnight to midnight in a zone such as `Europe/Paris`, so 23 or 25 hours long when its clocks change.
FixedWindows daily(const std::string& zone);

/// One window for each key, for use with a trigger. It needs no event time, and ends with the input.
FixedWindows global_window();

/// What session() returns.
template <class GapOf>
struct SessionWindows {
  /// Goes by the clock as records arrive, and not by their event time.
  SessionWindows in_processing_time() const { return {gap_of, TimeDomain::processing}; }

  GapOf gap_of;
  TimeDomain domain = TimeDomain::event;
};

namespace detail {

struct FixedGap {
  Duration operator()(const auto& /*record*/) const { return gap; }

  Duration gap;
};

/// In words, as a checkpoint records them.
std::string describe(const FixedWindows& windows);

template <class GapOf>
std::string describe(const SessionWindows<GapOf>& windows) {
  std::string text = windows.domain == TimeDomain::event ? "sessions" : "processing-time sessions";
  if constexpr (std::same_as<GapOf, FixedGap>)
    text += " with a gap of " + std::to_string(windows.gap_of.gap.count()) + " ms";
  return text;
}

/// Finds the fixed windows that a time is in.
class WindowFinder {
 public:
  explicit WindowFinder(FixedWindows windows);
  WindowFinder(WindowFinder&&) noexcept;
  ~WindowFinder();

  /// The latest window that starts at or before `time`. Between two sliding windows it does not hold that time.
  Bounds latest_at(Millis time) {
    if (time < found_.start || time >= next_start_) [[unlikely]]
      find(std::clamp(time, -kTimeLimit, kTimeLimit));
    return found_;
  }

  const Grid& grid() const { return windows_.grid; }

  /// Whether no time is in two windows.
  bool disjoint() const {
    return windows_.kind != FixedWindows::Kind::grid || windows_.grid.slide >= windows_.grid.size;
  }

 private:
  struct Zone;

  void find(Millis time);

  FixedWindows windows_;
  std::unique_ptr<Zone> zone_;
  Bounds found_{0, 0};
  Millis next_start_ = 0;
};

}  // namespace detail

/// A key's records are in one session until a pause longer than `gap`. The session ends that long after its last
/// record.
inline SessionWindows<detail::FixedGap> session(Duration gap) {
  return {{Duration(detail::checked_span(gap, 1, "a session's gap"))}};
}

/// `gap_of(record)` gives the gap that follows each record.
template <class GapOf>
  requires(!std::convertible_to<GapOf, Duration>)
SessionWindows<GapOf> session(GapOf gap_of) {
  static_assert(!std::is_arithmetic_v<GapOf>,
                "session(gap) needs a std::chrono duration, such as 30min, or a function that gives one for a record.");
  return {std::move(gap_of)};
}

}  // namespace millrace
