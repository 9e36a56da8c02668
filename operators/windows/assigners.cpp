#include <millrace/operators/windows/assigners.hpp>

#include <millrace/operators/formats/time_parser.hpp>

#include <fmt/format.h>

namespace millrace {

FixedWindows sliding(Duration size, Duration slide, Duration offset) {
  using detail::checked_span;
  return {FixedWindows::Kind::grid,
          {checked_span(size, 1, "a window's size"), checked_span(slide, 1, "a window's slide"),
           checked_span(offset, -detail::kTimeLimit, "a window's offset")}};
}

FixedWindows tumbling(Duration size, Duration offset) { return sliding(size, size, offset); }

FixedWindows daily(const std::string& zone) {
  detail::load_zone(zone);
  return {.kind = FixedWindows::Kind::daily, .zone = zone};
}

FixedWindows global_window() { return {FixedWindows::Kind::global}; }

namespace detail {

std::string describe(const FixedWindows& windows) {
  if (windows.kind == FixedWindows::Kind::global) return "a global window";
  std::string text = windows.domain == TimeDomain::event ? "windows" : "processing-time windows";
  if (windows.kind == FixedWindows::Kind::daily) return text + " of a day in " + windows.zone;
  const Grid& grid = windows.grid;
  text += fmt::format(" of {} ms", grid.size);
  if (grid.slide != grid.size) text += fmt::format(" every {} ms", grid.slide);
  return grid.offset == 0 ? text : fmt::format("{}, offset by {} ms", text, grid.offset);
}

struct WindowFinder::Zone {
  Millis midnight(absl::CivilDay day) const { return absl::ToUnixMillis(absl::FromCivil(day, rules)); }

  Bounds day_around(Millis time) const {
    absl::CivilDay day = absl::ToCivilDay(absl::FromUnixMillis(time), rules);
    if (time >= midnight(day + 1)) ++day;  // Clocks that go back over midnight show the old day once more.
    return {midnight(day), midnight(day + 1)};
  }

  absl::TimeZone rules;
};

WindowFinder::WindowFinder(FixedWindows windows) : windows_(std::move(windows)) {
  if (windows_.kind == FixedWindows::Kind::daily) zone_ = std::make_unique<Zone>(load_zone(windows_.zone));
}

WindowFinder::WindowFinder(WindowFinder&&) noexcept = default;
WindowFinder::~WindowFinder() = default;

void WindowFinder::find(Millis time) {
  if (windows_.kind == FixedWindows::Kind::grid) {
    const Millis end = grid().last_end_around(time);
    found_ = {end - grid().size, end};
    next_start_ = found_.start + grid().slide;
  } else {
    found_ = zone_ ? zone_->day_around(time) : Bounds{kStartOfTime, kEndOfTime};
    next_start_ = found_.end;
  }
}

}  // namespace detail
}  // namespace millrace
