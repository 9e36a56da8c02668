#include <millrace/engine/metrics/counted_plan.hpp>

#include <algorithm>

namespace millrace::detail {

CountedPlan::CountedPlan(Plan compiled) : plan(std::move(compiled)) {
  for (const Step& step : plan.steps) counters.emplace_back(static_cast<std::size_t>(step.parallelism));
}

void CountedPlan::carry_on_from(const CountedPlan& earlier) {
  for (NodeId id = 0; id < plan.steps.size(); ++id) {
    const std::optional<NodeId> before = earlier.plan.find(plan.steps[id].id);
    for (std::size_t subtask = 0; before && subtask < earlier.counters[*before].size(); ++subtask)
      counters[id][subtask % counters[id].size()].absorb(earlier.counters[*before][subtask]);
  }
}

Readings CountedPlan::read() const {
  Readings readings;
  for (const std::vector<Counters>& step : counters)
    std::ranges::transform(step, std::back_inserter(readings.emplace_back()), &Counters::read);
  return readings;
}

}  // namespace millrace::detail
