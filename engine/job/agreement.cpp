#include <millrace/engine/job/agreement.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/batch/record_type.hpp>
#include <millrace/engine/serialization/codec.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace millrace::detail {
namespace {

struct Intent {
  std::optional<int> exit_code{};
  std::string error{};
  std::vector<std::string> job{};  ///< A line for each thing that must be the same.

  MILLRACE_SAVED_FIELDS(Intent, exit_code, error, job)
};

std::vector<Intent> meet(Cluster& cluster, const Intent& own) {
  std::vector<Intent> intents;
  for (const std::string& bytes : cluster.gather(to_bytes(own))) intents.push_back(from_bytes<Intent>(bytes));
  return intents;
}

/// Names the rank, unless the error does or every rank has it.
std::optional<std::string> first_error(const std::vector<Intent>& intents) {
  const auto failed = std::ranges::find_if_not(intents, &std::string::empty, &Intent::error);
  if (failed == intents.end()) return std::nullopt;
  const bool is_shared = std::ranges::count(intents, failed->error, &Intent::error) == std::ssize(intents);
  return is_shared || failed->error.starts_with("rank ")
             ? failed->error
             : fmt::format("rank {}: {}", failed - intents.begin(), failed->error);
}

void describe_step(const Step& step, std::vector<std::string>& lines) {
  const Node& node = step.node;
  const auto add = [&](std::string_view fact) { lines.push_back(fmt::format("operator \"{}\" {}", node.name, fact)); };
  add(fmt::format("as a {} at parallelism {}", node.kind, step.parallelism));
  add(fmt::format("with the uid \"{}\"", node.uid));
  for (const Link& link : step.links)
    add(fmt::format("reading output {} of step {}, {}", link.edge.port, link.edge.from, describe(link.route)));
  for (const Port& port : node.ports)
    add(fmt::format("emitting {} of {} bytes", type_name(port.type->identity), port.type->size));
  if (const StateSpec* const state = node.make_operator.state()) {
    add(fmt::format("on \"{}\"", state->subject));
    for (const auto& [setting, value] : state->settings) add(fmt::format("with the {} {}", setting, value));
  }
  add(fmt::format("with a function whose type has the hash {:x}", hash_bytes(node.make_operator.signature())));
}

std::vector<std::string> describe_job(const Plan& plan, const JobSettings& settings) {
  const Tuning& tuning = settings.tuning;
  std::vector<std::string> lines{fmt::format("the tuning {}, {}, {}, {}", tuning.batch_records, tuning.turn_records,
                                             tuning.queue_batches, tuning.exchange_bytes),
                                 settings.checkpoints.enabled() ? "checkpoints" : "no checkpoints",
                                 fmt::format("{} restarts", settings.checkpoints.restarts.limit)};
  for (const Step& step : plan.steps) describe_step(step, lines);
  lines.emplace_back("no more operators");
  return lines;
}

}  // namespace

void agree_on_job(Cluster& cluster, const Plan& plan, const JobSettings& settings) {
  const std::vector<Intent> intents = meet(cluster, {.job = describe_job(plan, settings)});
  if (const std::optional<std::string> error = first_error(intents)) throw Error(*error);
  const auto gone = std::ranges::find_if(intents, [](const Intent& intent) { return intent.exit_code.has_value(); });
  if (gone != intents.end())
    throw Error("rank {} has ended its program, and the others start a job. Every rank must run the same jobs.",
                gone - intents.begin());
  for (std::size_t rank = 1; rank < intents.size(); ++rank) {
    const auto [theirs, leaders] = std::ranges::mismatch(intents[rank].job, intents[0].job);
    if (theirs == intents[rank].job.end()) continue;
    throw Error("rank {} has {}, where rank 0 has {}. Every rank must describe the same job.", rank, *theirs, *leaders);
  }
}

Exit agree_on_exit(Cluster& cluster, const Exit& own) {
  std::vector<Intent> intents;
  do {
    intents = meet(cluster, {own.code, own.error});
  } while (!std::ranges::all_of(intents, [](const Intent& intent) { return intent.exit_code.has_value(); }));
  if (std::optional<std::string> error = first_error(intents)) return {1, *std::move(error)};
  return {*std::ranges::max(intents, {}, &Intent::exit_code).exit_code};
}

}  // namespace millrace::detail
