#pragma once

// How with_event_time() makes watermarks. A watermark promises that no later record has its time or an earlier one.

#include <millrace/operators/time/time_bound.hpp>

#include <optional>

namespace millrace {
namespace detail {

struct WatermarkRules {
  Millis disorder = 0;
  bool from_source = false;
  bool per_file = false;
  std::optional<Millis> idle_timeout{};
  bool advances_when_idle = false;
  std::optional<Duration> max_ahead{};
  std::optional<Millis> max_drift{};
};

struct RunningMaximum {};

}  // namespace detail

/// A rule for watermarks, from one of the functions below. Each option returns a changed copy.
template <class Generator = detail::RunningMaximum>
struct Watermarks {
  /// An input that has had nothing to read for this long stops holding time back, until its next record. When another
  /// idle input wakes, it counts again for as long.
  Watermarks idle_after(Duration timeout) const {
    Watermarks changed = *this;
    changed.rules.idle_timeout = detail::checked_span(timeout, 1, "the idle timeout");
    return changed;
  }

  /// Like idle_after(), and the idle input's watermark then keeps pace with the clock. So windows close even if all is
  /// quiet.
  Watermarks advance_when_idle(Duration timeout) const {
    Watermarks changed = idle_after(timeout);
    changed.rules.advances_when_idle = true;
    return changed;
  }

  /// A record dated further ahead of the clock than this is malformed. The default is a day; but without this call, a
  /// record over ten minutes ahead stops a job that has drop_late().
  Watermarks max_ahead(Duration span) const {
    Watermarks changed = *this;
    changed.rules.max_ahead =
        Duration(detail::checked_span(std::min(span, Duration(detail::kTimeLimit)), 0, "max_ahead"));
    return changed;
  }

  /// Pauses an input while its watermark is this far ahead of the slowest one that also has a max_drift().
  Watermarks max_drift(Duration span) const {
    Watermarks changed = *this;
    changed.rules.max_drift = detail::checked_span(span, 0, "max_drift");
    return changed;
  }

  /// Judges each record by its own file alone. No window fires before the last file is reached.
  Watermarks per_file() const {
    Watermarks changed = *this;
    changed.rules.per_file = true;
    return changed;
  }

  /// For Millrace's own headers.
  detail::WatermarkRules rules;
  Generator generator{};
};

/// For records that trail the latest time so far by `disorder` at most.
inline Watermarks<> out_of_order_by(Duration disorder) { return {{detail::checked_span(disorder, 0, "the disorder")}}; }

/// For times that never go back.
inline Watermarks<> ascending() { return {}; }

/// Those that a PushSource or your own source emits.
inline Watermarks<> source_watermarks() { return {{.from_source = true}}; }

/// Your own: `generator(record, timestamp)` returns a std::optional<Timestamp>. Each ordered input has its own copy.
template <class Generator>
Watermarks<Generator> generated_by(Generator generator) {
  return {{}, std::move(generator)};
}

}  // namespace millrace
