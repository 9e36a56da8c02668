#include <millrace/engine/base/utf8.hpp>
#include <millrace/engine/graph/plan.hpp>

#include <fmt/core.h>

#include <utility>

namespace millrace::detail {
namespace {

std::string label(const Node& node) {
  return node.name.starts_with(node.kind) ? node.name : fmt::format("{} ({})", node.name, node.kind);
}

std::string side_output_of(const Plan& plan, const Link& link) {
  return link.edge.port == 0
             ? ""
             : fmt::format("side output \"{}\"", plan.steps[link.edge.from].node.ports[link.edge.port].tag);
}

std::string route_of(const Link& link) {
  return fmt::format("{}{}", describe(link.route), link.in_turns ? ", in turn order" : "");
}

/// A Graphviz string that shows exactly `text`.
std::string dot_string(std::string_view text) {
  std::string out = "\"";
  for (const char letter : escape_invalid_utf8(text)) {
    if (letter == '"' || letter == '\\') out += '\\';
    out += letter;
    if (letter == '&') out += "amp;";
  }
  return out + '"';
}

}  // namespace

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

std::string explain(const Plan& plan) {
  std::string text;
  for (std::size_t index = 0; index < plan.stages.size(); ++index) {
    const Stage& stage = plan.stages[index];
    text += fmt::format("stage {}, parallelism {}\n", index + 1, stage.parallelism);
    for (const NodeId id : stage.steps) {
      const Step& step = plan.steps[id];
      text += "  " + label(step.node);
      const char* separator = " <- ";
      for (const Link& link : step.links) {
        const std::string side = side_output_of(plan, link);
        text += fmt::format("{}{}{}{}: {}", std::exchange(separator, "; "), label(plan.steps[link.edge.from].node),
                            side.empty() ? "" : " ", side, route_of(link));
      }
      text += '\n';
    }
  }
  return text;
}

std::string explain_as_graphviz(const Plan& plan) {
  std::string text = "digraph job {\n  node [shape=box, style=rounded];\n";
  for (std::size_t index = 0; index < plan.stages.size(); ++index) {
    const Stage& stage = plan.stages[index];
    text += fmt::format("  subgraph cluster_{0} {{\n    label=\"stage {0}, parallelism {1}\";\n", index + 1,
                        stage.parallelism);
    for (const NodeId id : stage.steps)
      text += fmt::format("    {} [label={}];\n", id, dot_string(label(plan.steps[id].node)));
    text += "  }\n";
  }
  for (NodeId id = 0; id < plan.steps.size(); ++id) {
    for (const Link& link : plan.steps[id].links) {
      std::string about = side_output_of(plan, link);
      if (link.route != Route::chained) about += (about.empty() ? "" : ": ") + route_of(link);
      text +=
          fmt::format("  {} -> {}{};\n", link.edge.from, id, about.empty() ? "" : " [label=" + dot_string(about) + "]");
    }
  }
  return text + "}\n";
}

}  // namespace millrace::detail
