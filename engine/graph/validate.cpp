#include <millrace/engine/graph/validate.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/key.hpp>
#include <millrace/engine/batch/record_type.hpp>

#include <algorithm>
#include <set>

namespace millrace::detail {
namespace {

void require_sinks(const Plan& plan) {
  if (std::ranges::none_of(plan.steps, [](const Step& step) { return step.node.is_sink; })) {
    throw Error("the job has no sink. End a stream with print(), collect(), for_each(), write_lines() or sink_to().");
  }
  std::set<std::pair<NodeId, std::size_t>> read;
  for (const Step& step : plan.steps) {
    for (const Link& link : step.links) read.emplace(link.edge.from, link.edge.port);
  }
  for (NodeId id = 0; id < plan.steps.size(); ++id) {
    const Node& node = plan.steps[id].node;
    for (std::size_t port = 1; port < node.ports.size(); ++port) {
      if (read.contains({id, port})) continue;
      throw Error("side output \"{}\" of operator \"{}\" leads to no sink. Add one, or discard() it.",
                  node.ports[port].tag, node.name);
    }
    if (node.ports.size() == 1 && !read.contains({id, 0})) {
      throw Error("operator \"{}\" leads to no sink, so its records would be lost. Add one, or discard() them.",
                  node.name);
    }
  }
}

void require_unique_uids(const Plan& plan) {
  std::set<std::string_view> seen;
  for (const Step& step : plan.steps) {
    if (!step.node.uid.empty() && !seen.insert(step.node.uid).second) {
      throw Error("two operators have the uid \"{}\". Give each its own.", step.node.uid);
    }
  }
}

void require_single_instances(const Plan& plan) {
  for (const Step& step : plan.steps) {
    if (step.node.width == Width::exactly_one && step.node.parallelism.value_or(1) != 1) {
      throw Error("operator \"{}\" has one instance. Remove its set_parallelism().", step.node.name);
    }
  }
}

void require_copies_possible(const Plan& plan) {
  std::set<std::pair<NodeId, std::size_t>> read;
  for (const Step& step : plan.steps) {
    for (const Link& link : step.links) {
      const Node& from = plan.steps[link.edge.from].node;
      if (read.emplace(link.edge.from, link.edge.port).second || from.ports[link.edge.port].type->copy != nullptr)
        continue;
      throw Error("operator \"{}\" feeds several branches, but its records cannot be copied. Use a shared_ptr.",
                  from.name);
    }
  }
}

void require_distinct_files(const Plan& plan) {
  std::set<std::string_view> written;
  for (const Step& writer : plan.steps) {
    const std::string& path = writer.node.sink.writes_file;
    if (path.empty()) continue;
    if (!written.insert(path).second)
      throw Error("two sinks write {}. Give each its own file, or unite the streams.", path);
    for (const Step& reader : plan.steps) {
      if (!reader.node.source.reads_file || !reader.node.source.reads_file(path)) continue;
      throw Error("{} is an output of \"{}\" and an input of \"{}\". Write somewhere else.", path, writer.node.name,
                  reader.node.name);
    }
  }
}

}  // namespace

void check_parallelism(int parallelism) {
  if (parallelism < 1 || parallelism > kKeyGroups) {
    throw Error("parallelism {} is out of range. Choose one from 1 to {}.", parallelism, kKeyGroups);
  }
}

void validate(const Plan& plan) {
  require_sinks(plan);
  require_unique_uids(plan);
  require_single_instances(plan);
  require_copies_possible(plan);
  require_distinct_files(plan);
}

}  // namespace millrace::detail
