#include <millrace/engine/metrics/counted_plan.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

std::optional<double> progress_of(const Plan& plan) {
  std::optional<double> slowest;
  for (const Step& step : plan.steps) {
    if (!step.links.empty()) continue;
    const InputProgress input = step.node.progress ? step.node.progress() : InputProgress{};
    if (input.total == 0) return std::nullopt;
    slowest = std::min(slowest.value_or(1), static_cast<double>(input.done) / static_cast<double>(input.total));
  }
  return slowest;
}

}  // namespace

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

void CountedPlan::report(JobResult& result) const {
  result.progress = progress_of(plan);
  for (NodeId id = 0; id < plan.steps.size(); ++id) {
    const Node& node = plan.steps[id].node;
    if (node.is_helper) continue;
    OperatorMetrics& metrics = result.operators.emplace_back(OperatorMetrics{node.name, node.kind, {}});
    for (const Counters& each : counters[id]) {
      metrics.subtasks.push_back({each.records_in.get(), node.is_sink ? 0 : each.records_out.get(),
                                  each.malformed.get(), each.late.get(), each.unmatched.get()});
    }
    if (plan.steps[id].links.empty()) result.records_read += metrics.records_out();
  }
}

}  // namespace millrace::detail
