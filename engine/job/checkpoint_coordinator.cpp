#include <millrace/engine/job/checkpoint_coordinator.hpp>

#include <millrace/engine/job/checkpoint_storage.hpp>

#include <fmt/ranges.h>

#include <algorithm>

namespace millrace::detail {
namespace {

constexpr std::chrono::seconds kTransactionInterval{1};
constexpr std::chrono::seconds kOverdue{10};

/// The steps that the records of `plan.steps[source]` lead to, apart from those that the compiler has added.
std::vector<const Step*> steps_downstream(const Plan& plan, NodeId source) {
  std::vector<bool> is_reached(plan.steps.size());
  std::vector<const Step*> steps;
  is_reached[source] = true;
  for (NodeId index = source + 1; index < plan.steps.size(); ++index) {
    const Step& step = plan.steps[index];
    is_reached[index] = std::ranges::any_of(step.links, [&](const Link& link) { return is_reached[link.edge.from]; });
    if (is_reached[index] && step.id != kAddedStep) steps.push_back(&step);
  }
  return steps;
}

}  // namespace

std::optional<Clock::duration> checkpoint_interval(const Plan& plan, const JobSettings& settings) {
  if (settings.checkpoints.enabled()) return settings.checkpoints.interval;
  const bool is_endless = std::ranges::any_of(plan.steps, &Step::is_endless_source);
  std::vector<Clock::duration> wanted;
  for (const Step& step : plan.steps) {
    if (step.node.source.commits) wanted.emplace_back(step.node.source.commits->interval);
    if (step.node.sink.is_transactional && is_endless) wanted.emplace_back(kTransactionInterval);
  }
  if (wanted.empty()) return std::nullopt;
  return std::ranges::min(wanted);
}

CheckpointCoordinator::CheckpointCoordinator(JobDriver& job, CheckpointStorage* storage, Clock::duration interval)
    : job_(job), storage_(storage), interval_(interval) {
  job.directives().takes_checkpoints = true;
}

bool CheckpointCoordinator::take(const Plan& plan, bool is_last) try {
  // The operators of a job that had finished are not even open, so its last checkpoint must stay the last.
  if (storage_ != nullptr && storage_->had_finished()) return true;
  const Checkpoint checkpoint{job_.directives().barrier + 1, is_last};
  const std::shared_ptr<PendingCheckpoint> pending =
      storage_ != nullptr
          ? storage_->begin(checkpoint)
          : std::make_shared<PendingCheckpoint>(nullptr, plan.steps.size(), PendingCheckpoint::Purpose{checkpoint});
  job_.raise_barrier(checkpoint.number, pending);
  if (!await_subtasks(plan, *pending)) return false;
  if (storage_ != nullptr) storage_->complete(*pending);
  job_.complete_barrier(safe_to_commit(plan, *pending));
  return true;
} catch (const std::exception& error) {
  job_.fail(with_cause(Error("cannot take a checkpoint: {}", error.what())));
  return false;
}

bool CheckpointCoordinator::await_subtasks(const Plan& plan, const PendingCheckpoint& pending) {
  if (job_.await(&Tally::saved, Clock::now() + kOverdue)) return true;
  const auto has_not_begun = [&pending](const Step& step) {
    return step.id != kAddedStep && std::cmp_less(pending.subtasks_counted(step.id), step.parallelism);
  };
  const auto first = std::ranges::find_if(plan.steps, has_not_begun);
  if (!job_.halted() && first != plan.steps.end()) {
    std::vector<std::string_view> names;
    for (const NodeId index : plan.stages[first->stage].steps) names.emplace_back(plan.steps[index].node.name);
    job_.logger().warning(
        "a checkpoint has waited {} s for \"{}\", and nothing is committed until it is complete. A call there is slow "
        "or blocks, or its output is not being read.",
        kOverdue.count(), fmt::join(names, "\", \""));
  }
  return job_.await(&Tally::saved);
}

/// By Step::id, what Operator::commit() is told. A source may commit only what is safe everywhere downstream of it.
std::vector<CheckpointNumber> CheckpointCoordinator::safe_to_commit(const Plan& plan,
                                                                    const PendingCheckpoint& pending) {
  const std::vector<Safety> safety = pending.safety_by_node();
  std::vector<CheckpointNumber> safe(safety.size(), pending.purpose().checkpoint.number);
  if (storage_ != nullptr) return safe;
  for (NodeId index = 0; index < plan.steps.size(); ++index) {
    const Step& source = plan.steps[index];
    if (!source.node.source.commits) continue;
    for (const Step* step : steps_downstream(plan, index)) {
      const bool blocks_commit = source.node.source.commits->waits_for_state && safety[step->id].holds_records;
      if (blocks_commit) warn_of_held_commits(source, *step);
      safe[source.id] = std::min(safe[source.id], blocks_commit ? 0 : safety[step->id].safe);
    }
  }
  return safe;
}

void CheckpointCoordinator::warn_of_held_commits(const Step& source, const Step& holder) {
  if (!source.is_endless_source() || !warned_sources_.insert(source.id).second) return;
  job_.logger().warning(
      "\"{}\" commits no new position, because the state of \"{}\" is not saved. So a restart reads all of the input "
      "again. Pass --checkpoint-dir, or call set_checkpoint_dir().",
      source.node.name, holder.node.name);
}

}  // namespace millrace::detail
