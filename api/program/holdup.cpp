#include <millrace/api/program/holdup.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace millrace::detail {
namespace {

/// The operator with the subtask that was busy for longest. Null if none was for a tenth of the time.
const OperatorMetrics* longest_busy(const JobResult& earlier, const JobResult& now) {
  const OperatorMetrics* found = nullptr;
  std::chrono::nanoseconds longest = (now.elapsed - earlier.elapsed) / 10;
  for (std::size_t place = 0; place < std::min(earlier.operators.size(), now.operators.size()); ++place) {
    const std::vector<SubtaskMetrics>& before = earlier.operators[place].subtasks;
    const std::vector<SubtaskMetrics>& after = now.operators[place].subtasks;
    for (std::size_t index = 0; index < std::min(before.size(), after.size()); ++index) {
      if (after[index].busy - before[index].busy <= longest) continue;
      longest = after[index].busy - before[index].busy;
      found = &now.operators[place];
    }
  }
  return found;
}

std::string describe_blocked_source(const std::string& name) {
  return fmt::format("a call of source \"{}\" to return. One that blocks should watch stop_token()", name);
}

}  // namespace

/// A source that waits counts as idle, so it shows only by being open when nothing else is at work.
std::string describe_holdup(const JobResult& earlier, const JobResult& now, std::span<const std::string> open_sources) {
  const OperatorMetrics* const busy = longest_busy(earlier, now);
  if (busy == nullptr && open_sources.empty())
    return "its functions to close, and its files and checkpoint to be written";
  if (busy == nullptr) return describe_blocked_source(open_sources.front());
  if (busy->inputs.empty()) return describe_blocked_source(busy->name);
  if (busy->kind == "pull")
    return fmt::format("the program to take the results of \"{}\": its pull() is full. Call next()", busy->name);
  return fmt::format("operator \"{}\" to finish with the records that were read", busy->name);
}

}  // namespace millrace::detail
