#include <millrace/engine/subtasks/turn_subtask.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

/// Longer turns would hold up the worker's other subtasks, and leave cores idle at the end of the input.
constexpr std::chrono::duration<double> kLongestTurn{0.002};

/// A turn should nearly fill each consumer's batch, and seldom spill into a second one.
constexpr double kIdealLoad = 0.85;

}  // namespace

/// Turns start at one record and follow what the last one cost, in time and in output. So large records, a costly
/// function and a flat_map that multiplies all get short turns, and stay parallel.
Row TurnSubtask::next_size(Row records, Clock::duration elapsed) {
  const double by_time = std::max(0.5, kLongestTurn / (elapsed + Clock::duration(1)));
  const double by_output = kIdealLoad / std::max(load(), kIdealLoad / 2);
  const double wanted = records * std::min({2.0, by_time, by_output}) + 0.5;
  return static_cast<Row>(std::clamp<double>(wanted, 1, place().job.settings().tuning.turn_records));
}

}  // namespace millrace::detail
