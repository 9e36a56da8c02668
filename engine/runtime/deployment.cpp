#include <millrace/engine/runtime/deployment.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

constexpr std::size_t kLargestBatchBytes = 64 << 10;

/// How many turns' worth of batches a producer's budget holds.
constexpr std::size_t kTurnsInFlight = 3;

}  // namespace

Deployment::Deployment(const Plan& plan, JobControl& job, std::deque<Worker>& workers, JobCounters& counters)
    : plan_(plan),
      job_(job),
      workers_(workers),
      counters_(counters),
      core_for_each_worker_(std::ranges::max(plan.stages, {}, &Stage::parallelism).parallelism <= available_cores()),
      instances_(plan.steps.size()) {
  for (const Stage& stage : plan.stages) add_stage(stage);
  for (const Stage& stage : plan.stages) {
    const Step& head = plan.steps[stage.steps.front()];
    for (std::size_t link = 0; link < head.links.size(); ++link) add_exchange(head, head.links[link], link);
  }
}

Worker& Deployment::add_worker() {
  Worker& worker = workers_.emplace_back(&job_, core_for_each_worker_);
  job_.add_worker(worker.signal());
  return worker;
}

Worker& Deployment::worker_for(const Step& head, int subtask) {
  if (head.node.own_thread) return add_worker();
  if (std::ssize(shared_workers_) == subtask) shared_workers_.push_back(&add_worker());
  return *shared_workers_[static_cast<std::size_t>(subtask)];
}

void Deployment::add_stage(const Stage& stage) {
  subtasks_.emplace_back();
  for (int index = 0; index < stage.parallelism; ++index) {
    const auto at = static_cast<std::size_t>(index);
    Subtask& subtask = add_subtask(plan_.steps[stage.steps.front()], index);
    for (const NodeId id : stage.steps) {
      const Step& step = plan_.steps[id];
      OperatorInstance& instance = subtask.add_operator(plan_, id, counters_);
      instances_[id].push_back(&instance);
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

  std::vector<std::vector<Channel*>> incoming(consumers.size());
  for (std::size_t producer = 0; producer < producers.size(); ++producer) {
    SubtaskPlace& place = producers[producer]->place();
    std::vector<Channel*> outgoing;
    for (std::size_t consumer = 0; consumer < consumers.size(); ++consumer) {
      if (link.route == Route::by_subtask && consumer != (producer + link_index) % consumers.size()) continue;
      Channel& channel = channels_.emplace_back(job_.settings().tuning.queue_batches, place.seat.signal(),
                                                consumers[consumer]->place().seat.signal());
      outgoing.push_back(&channel);
      incoming[consumer].push_back(&channel);
    }
    OperatorInstance& sender = *instances_[link.edge.from][producer];
    const FaultSite key_site{place, to, &sender.site(), &sender.port(link.edge.port)};
    auto outbox = std::make_unique<Outbox>(type, columns, limits(type, from.parallelism, outgoing.size()), outgoing,
                                           place.seat, job_.halted());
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
