#include <millrace/engine/base/error.hpp>
#include <millrace/engine/graph/plan.hpp>
#include <millrace/engine/graph/plan_time.hpp>
#include <millrace/engine/graph/validate.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

namespace millrace::detail {
namespace {

Plan copy_nodes(const Graph& graph) {
  Plan plan;

  for (const Node& node : graph.nodes) {
    Step& step = plan.steps.emplace_back(Step{node, plan.steps.size()});
    for (Edge& edge : std::exchange(step.node.inputs, {})) step.links.push_back({std::move(edge)});
  }
  return plan;
}

void assign_names(Plan& plan) {
  std::map<std::string, int> uses;
  for (Step& step : plan.steps) {
    Node& node = step.node;
    if (!node.name.empty() || node.is_helper) continue;
    const int use = ++uses[node.kind];
    node.name = use == 1 ? node.kind : fmt::format("{} #{}", node.kind, use);
  }
  for (Step& step : plan.steps) {
    Node& node = step.node;
    if (node.is_helper) node.name = node.owner ? plan.steps[*node.owner].node.name : node.kind;
  }
}

/// An ordered input that cannot be shared across processes is read in one, which deals its records out.
void fit_to_ranks(Plan& plan) {
  for (Step& step : plan.steps) {
    Node& node = step.node;
    if (node.serves_host) {
      throw Error("operator \"{}\" is a push source or is queryable, and so serves one process. Run the program alone.",
                  node.name);
    }
    if (step.links.empty() && !node.order && !node.source.exports_turns) node.parallelism = 1;
  }
}

int default_parallelism(const Plan& plan, const Step& step, int job_parallelism) {
  const Step* input = step.links.size() == 1 ? &plan.steps[step.links.front().edge.from] : nullptr;
  switch (step.node.width) {
    case Width::one:
    case Width::exactly_one:
      return 1;
    case Width::input:
      return input != nullptr ? input->parallelism : job_parallelism;
    case Width::job_unless_ranked:
      return input != nullptr && !input->links.empty() && input->node.width == Width::exactly_one && input->node.order
                 ? 1
                 : job_parallelism;
    case Width::job:
      break;
  }
  return job_parallelism;
}

void assign_parallelism(Plan& plan, int job_parallelism) {
  for (Step& step : plan.steps) {
    step.parallelism = step.node.parallelism.value_or(default_parallelism(plan, step, job_parallelism));
  }
}

/// Finds the parallel steps with several inputs from which no record changes subtask again.
void find_needless_turns(Plan& plan) {
  std::vector<bool> order_shows(plan.steps.size());
  for (NodeId id = plan.steps.size(); id-- > 0;) {
    Step& step = plan.steps[id];
    const auto stays_in_subtask = [&](const Link& link) {
      return link.edge.partitioning == Partitioning::forward &&
             plan.steps[link.edge.from].parallelism == step.parallelism;
    };
    const bool shows = order_shows[id] || step.parallelism == 1 || step.node.time.reads || step.node.starts_stage ||
                       !std::ranges::all_of(step.links, stays_in_subtask);
    for (Link& link : step.links) {
      link.ignores_turns = !shows && step.links.size() > 1;
      if (shows) order_shows[link.edge.from] = true;
    }
  }
}

Order order_on_arrival(const Plan& plan, const Link& link) {
  switch (link.edge.partitioning) {
    case Partitioning::forward:
      return link.ignores_turns ? Order::by_subtask : plan.steps[link.edge.from].order;
    case Partitioning::keyed:
      return Order::by_key;
    case Partitioning::rebalance:
    case Partitioning::broadcast:
      break;
  }
  return Order::none;
}

Order output_order(const Plan& plan, const Step& step) {
  if (step.links.empty() && step.parallelism == 1) return Order::turns;
  if (step.links.empty() || step.node.order) return step.node.order.value_or(Order::turns);
  const Order first = order_on_arrival(plan, step.links.front());
  const auto alike = [&](const Link& link) { return order_on_arrival(plan, link) == first; };
  const bool splits_turns = first == Order::turns && step.links.size() > 1 && step.parallelism > 1;
  return std::ranges::all_of(step.links, alike) && !splits_turns ? first : Order::by_subtask;
}

/// Parallel subtasks cannot follow several sequences of turns at once: each might wait for a turn that another holds.
/// So one subtask merges such edges ahead of `step`, for each of its inputs, and numbers what it passes on afresh.
void merge_turn_sequences(Plan& plan, Step& step, std::uint8_t input) {
  if (step.links.size() < 2 || step.parallelism == 1) return;
  const auto in_turns = std::ranges::stable_partition(step.links, [&](const Link& link) {
    return link.edge.input != input || order_on_arrival(plan, link) != Order::turns;
  });
  if (in_turns.empty()) return;
  const Edge& first = in_turns.front().edge;
  Step merge{.node = {.kind = "merge",
                      .ports = {{plan.steps[first.from].node.ports[first.port].type}},
                      .name = step.node.name,
                      .is_helper = true},
             .links = {in_turns.begin(), in_turns.end()}};
  step.links.erase(in_turns.begin(), in_turns.end());
  step.links.push_back({Edge{.from = plan.steps.size(), .input = input}});
  plan.steps.push_back(std::move(merge));
}

/// Watermarks travel inside turns, so a subtask that got only some turns would miss some watermarks.
void gather_for_watermarks(const Plan& plan, Step& step) {
  const auto in_turns = [&](const Link& link) { return order_on_arrival(plan, link) == Order::turns; };
  if (step.node.time.sees_every_watermark && std::ranges::any_of(step.links, in_turns)) step.parallelism = 1;
}

void assign_order(Plan& plan) {
  std::vector<NodeId> new_id;
  for (Step& step : std::exchange(plan.steps, {})) {
    for (Link& link : step.links) link.edge.from = new_id[link.edge.from];
    if (step.origin) step.origin = new_id[*step.origin];
    gather_for_watermarks(plan, step);
    merge_turn_sequences(plan, step, 0);
    merge_turn_sequences(plan, step, 1);
    step.order = output_order(plan, step);
    new_id.push_back(plan.steps.size());
    plan.steps.push_back(std::move(step));
  }
}

Route choose_route(const Step& from, const Step& to, Partitioning partitioning) {
  const bool sole_input = to.links.size() == 1;
  const bool same_subtask =
      from.parallelism == to.parallelism && (partitioning == Partitioning::forward || to.parallelism == 1);
  if (sole_input && same_subtask && !to.node.starts_stage) return Route::chained;
  switch (partitioning) {
    case Partitioning::keyed:
      return Route::by_key;
    case Partitioning::rebalance:
      return Route::round_robin;
    case Partitioning::broadcast:
      return Route::broadcast;
    case Partitioning::forward:
      break;
  }
  if (to.parallelism > 1 && from.order == Order::turns && sole_input) return Route::by_turn;
  if (to.parallelism > from.parallelism && from.order == Order::by_key) return Route::by_key;
  if (to.parallelism > from.parallelism && from.order == Order::none) return Route::round_robin;
  return Route::by_subtask;
}

void assign_routes(Plan& plan) {
  for (Step& step : plan.steps) {
    for (Link& link : step.links) {
      const Step& from = plan.steps[link.edge.from];
      link.route = choose_route(from, step, link.edge.partitioning);
      link.in_turns = link.route == Route::by_turn || (link.route != Route::chained && from.order == Order::turns &&
                                                       from.parallelism > 1 && !link.ignores_turns);
    }
  }
}

/// A hash costs four bytes a record, so it is kept past its keyed operator only for an edge that routes by it.
void keep_needed_hashes(Plan& plan) {
  for (auto step = plan.steps.rbegin(); step != plan.steps.rend(); ++step) {
    for (const Link& link : step->links) {
      if (link.edge.partitioning == Partitioning::forward && (link.route == Route::by_key || step->keeps_hashes)) {
        plan.steps[link.edge.from].keeps_hashes = true;
      }
    }
  }
}

void keep_needed_batches_full(Plan& plan) {
  for (auto step = plan.steps.rbegin(); step != plan.steps.rend(); ++step) {
    if (step->node.sink.pays_per_batch) step->needs_full_batches = true;
    if (!step->needs_full_batches) continue;
    for (const Link& link : step->links) plan.steps[link.edge.from].needs_full_batches = true;
  }
}

void chain_stages(Plan& plan) {
  for (NodeId id = 0; id < plan.steps.size(); ++id) {
    Step& step = plan.steps[id];
    if (!step.links.empty() && step.links.front().route == Route::chained) {
      step.stage = plan.steps[step.links.front().edge.from].stage;
    } else {
      step.stage = plan.stages.size();
      plan.stages.push_back({{}, step.parallelism});
    }
    plan.stages[step.stage].steps.push_back(id);
  }
}

}  // namespace

Plan compile(const Graph& graph, int parallelism, int ranks) {
  check_parallelism(parallelism * ranks);
  Plan plan = copy_nodes(graph);
  assign_names(plan);
  find_time_origins(plan);
  validate(plan);
  if (ranks > 1) fit_to_ranks(plan);
  assign_parallelism(plan, parallelism * ranks);
  find_needless_turns(plan);
  assign_order(plan);
  assign_routes(plan);
  keep_needed_hashes(plan);
  keep_needed_batches_full(plan);
  assign_time(plan);
  chain_stages(plan);
  return plan;
}

}  // namespace millrace::detail
