#include <millrace/engine/metrics/report.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace millrace::detail {
namespace {

/// For each step, the place of its operator among the user's. A helper with no owner goes with the step that it feeds.
std::vector<std::size_t> places_of(const Plan& plan) {
  std::vector<std::size_t> places(plan.steps.size());
  for (std::size_t id = 0, next = 0; id < plan.steps.size(); ++id) {
    if (!plan.steps[id].node.is_helper) places[id] = next++;
  }
  for (NodeId id = plan.steps.size(); id-- > 0;) {
    const Step& step = plan.steps[id];
    if (step.node.is_helper && step.node.owner) places[id] = places[*plan.find(*step.node.owner)];
    for (const Link& link : step.links) {
      if (plan.steps[link.edge.from].node.is_helper) places[link.edge.from] = places[id];
    }
  }
  return places;
}

/// `route` is that of the rest of the way to the operator.
void add_inputs(const Plan& plan, const std::vector<std::size_t>& places, const Step& step, Route route,
                std::vector<OperatorInput>& inputs) {
  for (const Link& link : step.links) {
    const Step& from = plan.steps[link.edge.from];
    const Route last_exchange = route == Route::chained || link.route == Route::by_key ? link.route : route;
    if (from.node.is_helper) {
      add_inputs(plan, places, from, last_exchange, inputs);
    } else {
      inputs.push_back(
          {places[link.edge.from], std::string(describe(last_exchange)), from.node.ports[link.edge.port].tag});
    }
  }
}

/// Where a step's subtasks stand in event time.
class TimeReport {
 public:
  TimeReport(const Plan& plan, const Readings& readings) : plan_(plan), readings_(readings) {}

  /// The subtask whose watermark counts. Those that share one input each see only some of its turns.
  const Reading& leading(NodeId id) const {
    const Step& step = plan_.steps[id];
    if (step.order == Order::turns) return *std::ranges::max_element(readings_[id], {}, watermark_of);
    return *std::ranges::min_element(readings_[id], {},
                                     [](const Reading& each) { return std::pair(each.flow, watermark_of(each)); });
  }

  /// SlowestInput::source is a step.
  std::optional<SlowestInput> slowest_input(NodeId id) const {
    std::set<NodeId> seen;
    std::optional<SlowestInput> slowest;
    for (std::vector<NodeId> waiting{id}; !waiting.empty();) {
      const NodeId at = waiting.back();
      waiting.pop_back();
      const Step& step = plan_.steps[at];
      for (const Link& link : step.links) {
        if (link.timed && !step.node.time.assigns && seen.insert(link.edge.from).second)
          waiting.push_back(link.edge.from);
      }
      const Reading* const input = step.node.time.assigns ? &leading(at) : nullptr;
      if (input != nullptr && input->flow == Flow::active && (!slowest || watermark_of(*input) < slowest->watermark))
        slowest = {step.origin.value_or(at), part_of(at, *input), watermark_of(*input)};
    }
    return slowest;
  }

 private:
  static std::optional<Timestamp> watermark_of(const Reading& reading) { return reading.metrics.watermark; }

  std::string part_of(NodeId id, const Reading& input) const {
    const Step& source = plan_.steps[plan_.steps[id].origin.value_or(id)];
    if (input.slowest_partition && source.node.source.name_partition)
      return source.node.source.name_partition(*input.slowest_partition);
    return source.order == Order::by_subtask ? fmt::format("subtask {}", &input - readings_[id].data() + 1) : "";
  }

  const Plan& plan_;
  const Readings& readings_;
};

void add_subtasks(const Plan& plan, const Readings& readings, NodeId id, OperatorMetrics& metrics) {
  const Step& step = plan.steps[id];
  const std::vector<Reading>& heads = readings[plan.stages[step.stage].steps.front()];
  for (std::size_t index = 0; index < heads.size(); ++index) {
    SubtaskMetrics& subtask = metrics.subtasks.emplace_back(readings[id][index].metrics);
    subtask.idle = heads[index].metrics.idle;
    subtask.held_back = heads[index].metrics.held_back;
    if (step.node.is_sink) subtask.records_out = 0;
  }
}

bool has_one_subtask_always(const Step& step) {
  return step.node.width == Width::exactly_one || (step.node.time.sees_every_watermark && step.order == Order::turns);
}

void add_helper(const Step& step, const std::vector<Reading>& helper, OperatorMetrics& metrics) {
  if (has_one_subtask_always(step) && helper.front().metrics.busy > metrics.subtasks.front().busy)
    metrics.is_serial = true;
  for (std::size_t index = 0; index < helper.size(); ++index) {
    SubtaskMetrics& subtask = metrics.subtasks[index % metrics.subtasks.size()];
    subtask.busy += helper[index].metrics.busy;
    subtask.bytes_sent += helper[index].metrics.bytes_sent;
    subtask.queue_fill = std::max(subtask.queue_fill, helper[index].metrics.queue_fill);
    if (subtask.trouble.empty()) subtask.trouble = helper[index].metrics.trouble;
  }
}

/// Channels count batches, but large records use up a sender's memory budget before that count is reached. So while a
/// stage is held back, the fullest of the queues that it feeds is full.
void note_full_queues(const Plan& plan, Readings& readings) {
  std::vector<double*> fullest(plan.stages.size());
  for (NodeId id = 0; id < plan.steps.size(); ++id) {
    for (const Link& link : plan.steps[id].links) {
      double*& most = fullest[plan.steps[link.edge.from].stage];
      for (Reading& reader : readings[id]) {
        if (reader.metrics.queue_fill > (most != nullptr ? *most : 0) && link.route != Route::chained)
          most = &reader.metrics.queue_fill;
      }
    }
  }
  for (std::size_t stage = 0; stage < fullest.size(); ++stage) {
    const std::vector<Reading>& senders = readings[plan.stages[stage].steps.front()];
    if (fullest[stage] != nullptr && std::ranges::any_of(senders, &Reading::is_held_back)) *fullest[stage] = 1;
  }
}

}  // namespace

bool waits_for_watermark(const Step& step) {
  return step.follows_time() && (step.node.time.judges || step.node.time.sees_every_watermark);
}

void report(const Plan& plan, Readings readings, JobResult& result) {
  note_full_queues(plan, readings);
  const std::vector<std::size_t> places = places_of(plan);
  const TimeReport time(plan, readings);
  for (NodeId id = 0; id < plan.steps.size(); ++id) {
    const Step& step = plan.steps[id];
    if (step.node.is_helper) continue;
    OperatorMetrics& metrics = result.operators.emplace_back(OperatorMetrics{step.node.name, step.node.kind, {}});
    add_subtasks(plan, readings, id, metrics);
    add_inputs(plan, places, step, Route::chained, metrics.inputs);
    if (step.links.empty()) result.records_read += metrics.records_out();
    metrics.is_serial = has_one_subtask_always(step);
    if (!step.follows_time()) continue;
    metrics.waits_for_watermark = waits_for_watermark(step);
    metrics.watermark = time.leading(id).metrics.watermark;
    metrics.slowest_input = time.slowest_input(id);
    if (metrics.slowest_input) metrics.slowest_input->source = places[metrics.slowest_input->source];
  }
  for (NodeId id = 0; id < plan.steps.size(); ++id) {
    if (plan.steps[id].node.is_helper) add_helper(plan.steps[id], readings[id], result.operators[places[id]]);
  }
}

std::optional<double> progress_of(const Plan& plan) {
  std::optional<double> slowest;
  for (const Step& step : plan.steps) {
    if (!step.links.empty()) continue;
    const InputProgress input = step.node.source.progress ? step.node.source.progress() : InputProgress{};
    if (input.total == 0) return std::nullopt;
    slowest = std::min(slowest.value_or(1), static_cast<double>(input.done) / static_cast<double>(input.total));
  }
  return slowest;
}

}  // namespace millrace::detail
