#include <millrace/engine/graph/plan.hpp>

#include <fmt/core.h>

#include <utility>

namespace millrace::detail {
namespace {

std::string_view describe(Route route) {
  switch (route) {
    case Route::chained:
      return "chained";
    case Route::by_key:
      return "by key";
    case Route::by_turn:
      return "by turn";
    case Route::by_subtask:
      return "by subtask";
    case Route::round_robin:
      return "round robin";
    case Route::broadcast:
      break;
  }
  return "broadcast";
}

std::string label(const Node& node) {
  return node.name.starts_with(node.kind) ? node.name : fmt::format("{} ({})", node.name, node.kind);
}

std::string describe(const Plan& plan, const Link& link) {
  const Node& from = plan.steps[link.edge.from].node;
  const std::string side =
      link.edge.port == 0 ? "" : fmt::format(" side output \"{}\"", from.ports[link.edge.port].tag);
  return fmt::format("{}{}: {}{}", label(from), side, describe(link.route), link.in_turns ? ", in turn order" : "");
}

}  // namespace

std::string explain(const Plan& plan) {
  std::string text;
  for (std::size_t index = 0; index < plan.stages.size(); ++index) {
    const Stage& stage = plan.stages[index];
    text += fmt::format("stage {}, parallelism {}\n", index + 1, stage.parallelism);
    for (const NodeId id : stage.steps) {
      const Step& step = plan.steps[id];
      text += "  " + label(step.node);
      const char* separator = " <- ";
      for (const Link& link : step.links) text += std::exchange(separator, "; ") + describe(plan, link);
      text += '\n';
    }
  }
  return text;
}

}  // namespace millrace::detail
