#include <millrace/engine/job/deployment.hpp>

#include <millrace/engine/checkpoint/recovery.hpp>
#include <millrace/engine/core/cores.hpp>
#include <millrace/engine/runtime/gate_subtask.hpp>
#include <millrace/engine/runtime/source_subtask.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

constexpr std::size_t kLargestBatchBytes = 64 << 10;

/// How many turns' worth of batches a producer's budget holds.
constexpr std::size_t kTurnsInFlight = 3;

}  // namespace

Deployment::Deployment(CountedPlan& counted, JobControl& job, Deployment* suspended)
    : plan_(counted.plan),
      counters_(counted.counters),
      job_(job),
      core_for_each_worker_(std::ranges::max(plan_.stages, {}, &Stage::parallelism).parallelism <= available_cores()),
      instances_(plan_.steps.size()) {
  for (const Stage& stage : plan_.stages) add_stage(stage, suspended);
  std::size_t subtasks = 0;
  for (const Stage& stage : plan_.stages) {
    const Step& head = plan_.steps[stage.steps.front()];
    for (std::size_t link = 0; link < head.links.size(); ++link) add_exchange(head, head.links[link], link);
    subtasks += static_cast<std::size_t>(stage.parallelism);
  }
  std::vector<Signal*> signals;
  signals.reserve(workers_.size());
  for (Worker& worker : workers_) signals.push_back(&worker.signal());
  job.set_crew(std::move(signals), subtasks);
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

std::shared_ptr<Draft> Deployment::hand_over(const Plan& next) {
  std::vector<int> heirs(next.steps.size());
  for (const Step& step : next.steps) {
    if (step.id != kAddedStep) heirs[step.id] = step.parallelism;
  }
  auto draft = std::make_shared<Draft>(std::make_shared<MemoryBlocks>(), next.steps.size(),
                                       Draft::Purpose{.heirs = std::move(heirs)});
  Publications publications;
  for (NodeId id = 0; id < plan_.steps.size(); ++id) {
    replaced_.push_back(is_replaced(id, next));
    if (!replaced_.back()) continue;
    for (const auto& instance : instances_[id]) {
      instance->save(draft);
      while (instance->keep_saving()) {
      }
      instance->close(publications);
    }
  }
  job_.absorb(std::move(publications));
  return draft;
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
  const Recovery* const recovery = job_.cues().recovery;
  bool is_spent = recovery != nullptr && recovery->is_spent(step);
  const std::optional<NodeId> before = suspended != nullptr ? suspended->plan_.find(step.id) : std::nullopt;
  if (before && !suspended->replaced_[*before]) {
    Instances& earlier = suspended->instances_[*before];
    is_spent = subtask >= earlier.size() || earlier[subtask]->is_closed();
    if (!is_spent) return std::move(earlier[subtask]);
  }
  return std::make_unique<OperatorInstance>(step, job_, is_spent);
}

Worker& Deployment::worker_for(const Step& head, int subtask) {
  const auto add_worker = [this]() -> Worker& { return workers_.emplace_back(&job_, core_for_each_worker_); };
  if (head.node.own_thread) return add_worker();
  if (std::ssize(shared_workers_) == subtask) shared_workers_.push_back(&add_worker());
  return *shared_workers_[static_cast<std::size_t>(subtask)];
}

void Deployment::add_stage(const Stage& stage, Deployment* suspended) {
  subtasks_.emplace_back();
  for (int index = 0; index < stage.parallelism; ++index) {
    const auto at = static_cast<std::size_t>(index);
    Subtask& subtask = add_subtask(plan_.steps[stage.steps.front()], index);
    for (const NodeId id : stage.steps) {
      const Step& step = plan_.steps[id];
      OperatorInstance& instance = *instances_[id].emplace_back(make_instance(step, at, suspended));
      instance.seat(plan_, id, subtask.place(), counters_);
      subtask.add_operator(instance);
      if (id == stage.steps.front()) continue;
      const Edge& edge = step.links.front().edge;
      instance.chain_to(*instances_[edge.from][at], edge.port);
    }
  }
}

Subtask& Deployment::add_subtask(const Step& head, int index) {
  Worker::Seat& seat = worker_for(head, index).add_seat();
  if (!head.links.empty()) {
    const Edge& edge = head.links.front().edge;
    return *subtasks_.back().emplace_back(
        std::make_unique<GateSubtask>(job_, seat, index, *plan_.steps[edge.from].node.ports[edge.port].type));
  }
  if (index == 0 || head.order != Order::turns) turn_counters_.emplace_back();
  return *subtasks_.back().emplace_back(std::make_unique<SourceSubtask>(job_, seat, index, turn_counters_.back()));
}

void Deployment::add_exchange(const Step& to, const Link& link, std::size_t link_index) {
  const Step& from = plan_.steps[link.edge.from];
  const auto& producers = subtasks_[from.stage];
  const auto& consumers = subtasks_[to.stage];
  const RecordType& type = *from.node.ports[link.edge.port].type;
  const bool timed = to.has_timed_input() && to.input_needs.time;
  const ColumnSet columns{
      .hashes = link.route == Route::by_key || (to.keeps_hashes && link.edge.partitioning == Partitioning::forward),
      .timestamps = timed,
      .own_watermarks = timed && to.mixes_inputs && to.input_needs.own_watermarks};

  std::vector<std::vector<Inflow*>> incoming(consumers.size());
  for (std::size_t producer = 0; producer < producers.size(); ++producer) {
    SubtaskPlace& place = producers[producer]->place();
    std::vector<Outflow*> outgoing;
    for (std::size_t consumer = 0; consumer < consumers.size(); ++consumer) {
      if (link.route == Route::by_subtask && consumer != (producer + link_index) % consumers.size()) continue;
      LocalChannel& channel = channels_.emplace_back(job_.settings().tuning.queue_batches, place.seat.signal(),
                                                     consumers[consumer]->place().seat.signal());
      outgoing.push_back(&channel);
      incoming[consumer].push_back(&channel);
    }
    OperatorInstance& sender = *instances_[link.edge.from][producer];
    const FaultSite key_site{place, to, &sender.site(), &sender.port(link.edge.port)};
    auto outbox =
        std::make_unique<Outbox>(type, columns, limits(type, from.parallelism, outgoing.size()), outgoing, place);
    std::unique_ptr<Router> router = make_router(link, from.parallelism, std::move(outbox), key_site);
    if (!to.input_needs.every_watermark) router->allow_coalescing();
    if (from.node.gathers) router->allow_long_turns();
    producers[producer]->add_router(std::move(router), sender, link.edge.port);
  }

  for (std::size_t consumer = 0; consumer < consumers.size(); ++consumer) {
    std::optional<Lane::Turns> turns;
    if (link.in_turns) turns = link.route == Route::by_turn ? Lane::Turns{consumer, consumers.size()} : Lane::Turns{};
    static_cast<GateSubtask&>(*consumers[consumer])
        .gate()
        .add({std::move(incoming[consumer]), turns}, link.timed && timed);
  }
}

Outbox::Limits Deployment::limits(const RecordType& type, int producers, std::size_t consumers) const {
  const Tuning& tuning = job_.settings().tuning;
  const std::size_t share = tuning.exchange_bytes / static_cast<std::size_t>(producers);
  const std::size_t batch_bytes = std::min(share / (consumers * kTurnsInFlight), kLargestBatchBytes);
  return {.batch_records = static_cast<Row>(std::clamp<std::size_t>(batch_bytes / type.size, 1, tuning.batch_records)),
          .parcels_per_channel = tuning.queue_batches,
          .bytes = share};
}

}  // namespace millrace::detail
