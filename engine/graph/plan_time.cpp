#include <millrace/engine/graph/plan_time.hpp>

#include <millrace/engine/base/error.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

/// The source behind `step`, if one unbroken order leads from it.
std::optional<NodeId> sole_source(const Plan& plan, NodeId step) {
  for (const std::vector<Link>* links = &plan.steps[step].links; !links->empty(); links = &plan.steps[step].links) {
    if (links->size() > 1 || links->front().edge.partitioning != Partitioning::forward) return std::nullopt;
    step = links->front().edge.from;
  }
  return step;
}

/// Each subtask of such a source is an input of its own, and must meet its own instance of the assigner.
void require_straight_path(const Plan& plan, const Step& assigner) {
  const Step& source = plan.steps[*assigner.origin];
  if (source.order != Order::by_subtask) return;
  for (const Step* step = &assigner; step != &source; step = &plan.steps[step->links.front().edge.from]) {
    if (step->parallelism == source.parallelism) continue;
    throw Error(
        "operator \"{}\" mixes the inputs of \"{}\" before they have event time. Give the two the same parallelism, or "
        "call with_event_time() earlier.",
        step->node.name, source.node.name);
  }
}

bool has_several_tracks(const Plan& plan, const Step& step) {
  return step.links.size() > 1 || std::ranges::any_of(step.links, [&](const Link& link) {
           return link.route != Route::chained && !link.in_turns && plan.steps[link.edge.from].parallelism > 1;
         });
}

void assign_timing(Plan& plan, Step& step) {
  const TimeRole& role = step.node.time;
  bool any = false;
  bool all = !step.links.empty();
  for (Link& link : step.links) {
    const Step& from = plan.steps[link.edge.from];
    // An assigner's dead letters are the records that it could not give a time.
    const Timing timing = from.origin && link.edge.port != 0 ? Timing::none : from.timing;
    link.timed = timing != Timing::none;
    any = any || link.timed;
    all = all && timing == Timing::full;
    step.mixes_inputs = step.mixes_inputs || from.mixes_inputs;
  }
  if (role.requires_event_time && !all) {
    throw Error(
        "operator \"{}\" would never fire, as its input has no event time. Call with_event_time() before key_by(), or "
        "use processing time.",
        step.node.name);
  }
  step.mixes_inputs =
      step.mixes_inputs || (step.origin && step.tracks_splits) || (any && has_several_tracks(plan, step));
  step.timing = all ? Timing::full : Timing::none;
  if (any && !all) step.timing = Timing::partial;
  if (role.assigns) step.timing = Timing::full;
  if (step.node.ends_event_time()) step.timing = Timing::none;
}

/// Time is carried only as far as some operator looks at it.
void pass_needs_upstream(Plan& plan, Step& step) {
  const TimeRole& role = step.node.time;
  const bool through = !step.node.ends_event_time();
  step.input_needs = {.time = role.reads || (through && step.output_needs.time),
                      .own_watermarks = role.judges || (through && step.output_needs.own_watermarks),
                      .every_watermark = role.sees_every_watermark || (through && step.output_needs.every_watermark),
                      .drops_late = role.drops_late || (through && !role.assigns && step.output_needs.drops_late)};
  for (const Link& link : step.links) {
    TimeNeeds& needs = plan.steps[link.edge.from].output_needs;
    needs = {needs.time || step.input_needs.time, needs.own_watermarks || step.input_needs.own_watermarks,
             needs.every_watermark || step.input_needs.every_watermark,
             needs.drops_late || step.input_needs.drops_late};
  }
}

}  // namespace

void find_time_origins(Plan& plan) {
  for (NodeId id = 0; id < plan.steps.size(); ++id) {
    Step& step = plan.steps[id];
    if (!step.node.time.assigner) continue;
    const AssignerRole& role = *step.node.time.assigner;
    step.origin = sole_source(plan, id);
    if (!step.origin) {
      throw Error(
          "operator \"{}\" comes after a key_by, a union or a rebalance, where the order of records is a matter of "
          "chance. Call it on each input before that.",
          step.node.name);
    }
    Step& source = plan.steps[*step.origin];
    if (role.wants_files && source.node.source.splits != Splits::files)
      throw Error("operator \"{}\" has per_file(), but does not read files. Remove that.", step.node.name);
    if (role.wants_source_watermarks && source.node.source.splits != Splits::none) {
      throw Error(
          "operator \"{}\" has source_watermarks(), but \"{}\" emits none. Use out_of_order_by() or ascending().",
          step.node.name, source.node.name);
    }
    step.tracks_splits = role.wants_files || source.node.source.splits == Splits::partitions;
    source.tracks_splits = source.tracks_splits || step.tracks_splits;
    source.aligned = source.aligned || role.aligns;
    source.feeds_event_time = true;
    const bool inputs_share_subtasks = source.node.order != Order::by_subtask || source.node.parallelism == 1 ||
                                       (!source.node.parallelism && source.node.width != Width::job);
    if ((role.needs_whole_input || step.tracks_splits) && inputs_share_subtasks) step.node.width = Width::exactly_one;
    // Kafka reports its own silences. Any other source may be stuck in a read while the timeout runs.
    step.node.starts_stage = role.times_silences && source.node.source.splits != Splits::partitions;
  }
}

void assign_time(Plan& plan) {
  for (Step& step : plan.steps) {
    if (step.origin) require_straight_path(plan, step);
    assign_timing(plan, step);
  }
  std::for_each(plan.steps.rbegin(), plan.steps.rend(), [&](Step& step) { pass_needs_upstream(plan, step); });
}

void require_late_policies(const Plan& plan) {
  std::vector<const Node*> endless_source;
  for (const Step& step : plan.steps) {
    const Node* source = step.is_endless_source() ? &step.node : nullptr;
    for (const Link& link : step.links) source = source != nullptr ? source : endless_source[link.edge.from];
    endless_source.push_back(source);
    if (source == nullptr || !step.node.time.fails_on_late) continue;
    throw Error(
        "operator \"{}\" would stop the job at the first late record, and the input of \"{}\" never ends. Call "
        "late_to(tag) or drop_late() on it.",
        step.node.name, source->name);
  }
}

}  // namespace millrace::detail
