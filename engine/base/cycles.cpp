#include <millrace/engine/base/cycles.hpp>

#include <algorithm>
#include <array>

namespace millrace::detail {
namespace {

using std::chrono::steady_clock;

struct Sighting {
  steady_clock::time_point time;
  std::int64_t cycles;
  std::int64_t uncertainty;
};

/// The best of a few, as the thread may be interrupted between the two clocks.
Sighting sight_both() {
  std::array<Sighting, 4> tries;
  for (Sighting& each : tries) {
    const std::int64_t before = cycle_count();
    each = {steady_clock::now(), before, cycle_count() - before};
  }
  return std::ranges::min(tries, {}, &Sighting::uncertainty);
}

double measure_nanoseconds_per_cycle() {
  constexpr std::chrono::microseconds kSpan{30};
  const Sighting first = sight_both();
  Sighting last = first;
  while (last.time - first.time < kSpan) last = sight_both();
  return std::chrono::duration<double, std::nano>(last.time - first.time).count() /
         static_cast<double>(last.cycles - first.cycles);
}

}  // namespace

std::chrono::nanoseconds duration_of_cycles(std::int64_t cycles) {
  static const double rate = measure_nanoseconds_per_cycle();
  return std::chrono::nanoseconds(static_cast<std::int64_t>(static_cast<double>(cycles) * rate));
}

}  // namespace millrace::detail
