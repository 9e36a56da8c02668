#include <millrace/engine/job/deployment.hpp>

#include <millrace/engine/base/cores.hpp>
#include <millrace/engine/checkpoint/recovery.hpp>
#include <millrace/engine/subtasks/gate_subtask.hpp>
#include <millrace/engine/subtasks/remote_source_subtask.hpp>
#include <millrace/engine/subtasks/source_subtask.hpp>

#include <algorithm>

namespace millrace::detail {

Deployment::Deployment(CountedPlan& counted, JobDriver& job, Network* network, Deployment* suspended)
    : plan_(counted.plan),
      counters_(counted.counters),
      job_(job),
      network_(network),
      wiring_(job, network),
      instances_(plan_.steps.size()) {
  const Cluster* const cluster = job.settings().cluster;
  const int cores = cluster != nullptr ? cluster->cores_for_each() * cluster->ranks() : available_cores();
  core_for_each_worker_ = std::ranges::max(plan_.stages, {}, &Stage::parallelism).parallelism <= cores;
  for (const Stage& stage : plan_.stages) add_stage(stage, suspended);
  std::size_t subtasks = 0;
  for (const Stage& stage : plan_.stages) {
    const Wiring::Side head = side_of(stage.steps.front());
    for (std::size_t link = 0; link < head.step.links.size(); ++link)
      wiring_.add_exchange(side_of(head.step.links[link].edge.from), head, link);
    subtasks += head.subtasks.size() -
                static_cast<std::size_t>(std::count(head.subtasks.begin(), head.subtasks.end(), nullptr));
  }
  wiring_.share_alignment();
  std::vector<Signal*> signals;
  signals.reserve(workers_.size());
  for (Worker& worker : workers_) signals.push_back(&worker.signal());
  job.set_workers(std::move(signals), subtasks);
}

void Deployment::start() {
  job_.logger().debug("job \"{}\" starts on {} workers", job_.settings().name, workers_.size());
  for (Worker& worker : workers_) {
    try {
      worker.start();
    } catch (const std::system_error& error) {
      job_.fail(std::make_exception_ptr(Error("cannot start a thread: {}. Lower the parallelism.", error.what())));
      worker.serve();  // Its subtasks see the failure and end at once.
    }
  }
}

void Deployment::run_until_idle() {
  while (std::ranges::count_if(workers_, &Worker::step_each_task) > 0) {
  }
}

void Deployment::join() {
  for (Worker& worker : workers_) worker.join();
}

void Deployment::require_movable(const Plan& next) const {
  for (NodeId id = 0; id < plan_.steps.size(); ++id) {
    const Step& step = plan_.steps[id];
    for (const Counters& counters : counters_[id]) {
      const char* const reason = counters.pinned;
      if (reason == nullptr || next.steps[*next.find(step.id)].parallelism == step.parallelism) continue;
      throw Error("operator \"{}\" cannot be rescaled, as {}, or fix its parallelism with set_parallelism().",
                  step.node.name, reason);
    }
  }
}

std::size_t Deployment::bytes_to_move() const {
  std::size_t tables = 0;
  for (const std::vector<Counters>& step : counters_) {
    for (const Counters& counters : step) tables += counters.table_bytes.get();
  }
  return tables + tables / 2;  // The entries' addresses are listed too.
}

/// An instance that has finished cannot take the records that may now come its way. A source's will be sent none.
bool Deployment::is_replaced(NodeId id, const Plan& next) const {
  const Step& step = plan_.steps[id];
  const auto closed = std::ranges::count_if(instances_[id], &OperatorInstance::is_closed);
  const std::optional<NodeId> heir = next.find(step.id);
  if (closed == step.parallelism) return false;
  return !heir || next.steps[*heir].parallelism != step.parallelism || (closed > 0 && !step.links.empty());
}

std::shared_ptr<PendingCheckpoint> Deployment::hand_over(const Plan& next) {
  std::vector<int> heirs(next.steps.size());
  for (const Step& step : next.steps) {
    if (step.id != kAddedStep) heirs[step.id] = step.parallelism;
  }
  auto pending = std::make_shared<PendingCheckpoint>(
      std::make_shared<MemoryBlocks>(), next.steps.size(),
      PendingCheckpoint::Purpose{.checkpoint = {++job_.directives().barrier}, .heirs = std::move(heirs)});
  Publications publications;
  for (NodeId id = 0; id < plan_.steps.size(); ++id) {
    replaced_.push_back(is_replaced(id, next));
    if (!replaced_.back()) continue;
    for (const auto& instance : instances_[id]) {
      instance->save(pending);
      while (instance->keep_saving()) {
      }
      instance->close(publications);
    }
  }
  job_.report({}, std::move(publications));
  return pending;
}

void Deployment::close() {
  Publications publications;
  for (const Instances& instances : instances_) {
    for (const auto& instance : instances) {
      if (instance) instance->close(publications);
    }
  }
}

std::unique_ptr<OperatorInstance> Deployment::make_instance(const Step& step, std::size_t subtask,
                                                            Deployment* suspended) {
  const Recovery* const recovery = job_.directives().recovery;
  bool is_spent = recovery != nullptr && recovery->is_spent(step);
  const std::optional<NodeId> before = suspended != nullptr ? suspended->plan_.find(step.id) : std::nullopt;
  if (before && !suspended->replaced_[*before]) {
    Instances& earlier = suspended->instances_[*before];
    is_spent = subtask >= earlier.size() || earlier[subtask]->is_closed();
    if (!is_spent) return std::move(earlier[subtask]);
  }
  return std::make_unique<OperatorInstance>(step, job_, is_spent);
}

Worker& Deployment::worker_for(const Step& head, std::size_t subtask) {
  if (head.has_input_per_subtask()) return workers_.emplace_back(&job_.settings(), core_for_each_worker_, nullptr);
  const std::size_t index = subtask / static_cast<std::size_t>(wiring_.placement().ranks);
  if (shared_workers_.size() == index)
    shared_workers_.push_back(&workers_.emplace_back(&job_.settings(), core_for_each_worker_, network_));
  return *shared_workers_[index];
}

void Deployment::add_stage(const Stage& stage, Deployment* suspended) {
  subtasks_.emplace_back();
  for (std::size_t index = 0; std::cmp_less(index, stage.parallelism); ++index) {
    Subtask* const subtask = subtasks_.back().emplace_back(make_subtask(stage.steps.front(), index)).get();
    for (const NodeId id : stage.steps) {
      const Step& step = plan_.steps[id];
      const auto& instance =
          instances_[id].emplace_back(subtask != nullptr ? make_instance(step, index, suspended) : nullptr);
      if (!instance) continue;
      instance->attach(plan_, id, subtask->place(), counters_);
      subtask->add_operator(*instance);
      if (id == stage.steps.front()) continue;
      const Edge& edge = step.links.front().edge;
      instance->chain_to(*instances_[edge.from][index], edge.port);
    }
  }
}

/// Null if it is in another process.
std::unique_ptr<Subtask> Deployment::make_subtask(NodeId head, std::size_t index) {
  const Step& step = plan_.steps[head];
  const Placement& placement = wiring_.placement();
  const bool is_dispatched = step.shares_input() && step.parallelism > 1 && placement.ranks > 1;
  if (is_dispatched && index == 0) dispatchers_.emplace_back();
  const int rank = placement.rank_of(index);
  std::optional<Peer> other_end;
  if (is_dispatched && rank > 0) other_end.emplace(wiring_.next_peer(placement.rank == 0 ? rank : 0));
  if (other_end && placement.rank == 0) dispatchers_.back().add_receiver(*other_end, counters_[head][index].has_work);
  if (!placement.is_here(index)) return nullptr;

  Worker::Slot& slot = worker_for(step, index).add_slot();
  const auto number = static_cast<int>(index);
  if (other_end) return std::make_unique<RemoteSourceSubtask>(job_, slot, number, *other_end);
  if (!step.links.empty()) {
    const Edge& edge = step.links.front().edge;
    return std::make_unique<GateSubtask>(job_, slot, number, *plan_.steps[edge.from].node.ports[edge.port].type);
  }
  if (index == 0 || !step.shares_input()) turn_counters_.emplace_back();
  return std::make_unique<SourceSubtask>(job_, slot, number, turn_counters_.back(),
                                         is_dispatched ? &dispatchers_.back() : nullptr);
}

}  // namespace millrace::detail
