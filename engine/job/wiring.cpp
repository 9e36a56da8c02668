#include <millrace/engine/job/wiring.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/subtasks/gate_subtask.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

constexpr std::size_t kLargestBatchBytes = 64 << 10;

/// How many turns' worth of batches a producer's budget holds.
constexpr std::size_t kTurnsInFlight = 3;

bool carries_time(const Step& to) { return to.has_timed_input() && to.input_needs.time; }

ColumnSet columns_of(const Step& to, const Link& link) {
  return {.hashes = link.route == Route::by_key || (to.keeps_hashes && link.edge.partitioning == Partitioning::forward),
          .timestamps = carries_time(to),
          .own_watermarks = carries_time(to) && to.mixes_inputs && to.input_needs.own_watermarks};
}

void add_router(const Wiring::Side& from, std::size_t producer, const Step& to, const Link& link,
                std::unique_ptr<Outbox> outbox) {
  OperatorInstance& sender = *from.instances[producer];
  const FaultSite key_site{from.subtasks[producer]->place(), to, &sender.site(), &sender.port(link.edge.port)};
  std::unique_ptr<Router> router = make_router(link, from.step.parallelism, std::move(outbox), key_site);
  if (!to.input_needs.every_watermark) router->allow_coalescing();
  if (from.step.node.gathers) router->allow_long_turns();
  from.subtasks[producer]->add_router(std::move(router), sender, link.edge.port);
}

void add_input_edge(const Wiring::Side& to, std::size_t consumer, const Link& link, std::vector<Inflow*> channels) {
  std::optional<InputEdge::Turns> turns;
  if (link.in_turns)
    turns = link.route == Route::by_turn ? InputEdge::Turns{consumer, to.subtasks.size()} : InputEdge::Turns{};
  static_cast<GateSubtask&>(*to.subtasks[consumer])
      .gate()
      .add({std::move(channels), turns, to.subtasks[consumer]->place().job.settings().checkpoints.enabled(),
            link.edge.input},
           link.timed && carries_time(to.step));
}

}  // namespace

Wiring::Wiring(JobControl& job, Network* network)
    : job_(job), network_(network), placement_(job.settings().placement) {}

void Wiring::add_exchange(const Side& from, const Side& to, std::size_t link_index) {
  const Link& link = to.step.links[link_index];
  const RecordType& type = *from.step.node.ports[link.edge.port].type;
  const std::size_t producers = from.subtasks.size();
  const std::size_t consumers = to.subtasks.size();
  const bool feeds_one = link.route == Route::by_subtask;
  // Subtasks with one index share a worker. Inputs with fewer subtasks are spread over the consumers.
  const std::size_t offset = producers == consumers ? 0 : link_index;
  Outbox::Limits budget = limits(type, producers, feeds_one ? 1 : consumers);
  budget.limits_backlog = !to.step.needs_full_batches;
  const RemoteInflow::Shape shape{type, budget.batch_records, columns_of(to.step, link)};

  bool leaves_process = false;
  std::vector<std::vector<Inflow*>> incoming(consumers);
  for (std::size_t producer = 0; producer < producers; ++producer) {
    std::vector<Outflow*> outgoing;
    for (std::size_t consumer = 0; consumer < consumers; ++consumer) {
      if (feeds_one && consumer != (producer + offset) % consumers) continue;
      leaves_process = leaves_process || placement_.rank_of(producer) != placement_.rank_of(consumer);
      const Ends ends = connect(from, producer, to, consumer, shape);
      outgoing.push_back(ends.out);
      incoming[consumer].push_back(ends.in);
    }
    if (!placement_.is_here(producer)) continue;
    add_router(from, producer, to.step, link,
               std::make_unique<Outbox>(type, shape.columns, budget, outgoing, from.subtasks[producer]->place()));
  }
  for (std::size_t consumer = 0; consumer < consumers; ++consumer) {
    if (placement_.is_here(consumer)) add_input_edge(to, consumer, link, std::move(incoming[consumer]));
  }
  if (leaves_process) require_sendable(type, to.step.node.name);
}

Wiring::Ends Wiring::connect(const Side& from, std::size_t producer, const Side& to, std::size_t consumer,
                             const RemoteInflow::Shape& shape) {
  const auto signal_of = [](const Side& side, std::size_t subtask) -> Signal& {
    return side.subtasks[subtask]->place().slot.signal();
  };
  const bool sends = placement_.is_here(producer);
  const bool receives = placement_.is_here(consumer);
  const Address address = ++last_address_;
  if (sends && receives) {
    LocalChannel& channel =
        local_.emplace_back(job_.settings().tuning.queue_batches, signal_of(from, producer), signal_of(to, consumer));
    return {&channel, &channel};
  }
  if (!sends && !receives) return {};
  const Peer peer{*network_, placement_.rank_of(sends ? consumer : producer), address};
  if (sends)
    return {.out = &outgoing_.emplace_back(peer, shape.columns, signal_of(from, producer),
                                           from.instances[producer]->counters().bytes_sent)};
  return {.in = &incoming_.emplace_back(peer, shape, signal_of(to, consumer), job_)};
}

Outbox::Limits Wiring::limits(const RecordType& type, std::size_t producers, std::size_t consumers) const {
  const Tuning& tuning = job_.settings().tuning;
  const std::size_t share = tuning.exchange_bytes / producers;
  const std::size_t batch_bytes = std::min(share / (consumers * kTurnsInFlight), kLargestBatchBytes);
  return {.batch_records = static_cast<Row>(std::clamp<std::size_t>(batch_bytes / type.size, 1, tuning.batch_records)),
          .parcels_per_channel = tuning.queue_batches,
          .bytes = share};
}

void Wiring::share_alignment() {
  Alignment& alignment = job_.alignment();
  if (network_ == nullptr) return alignment.reset();
  const Address address = ++last_address_;
  alignment.reset(
      [network = network_, address](const Alignment::News& news) { network->send_to_others(address, news); });
  alignment_.emplace(*network_, address,
                     [&alignment](Mail& mail) { alignment.hear(from_bytes<Alignment::News>(mail.body().rest())); });
}

}  // namespace millrace::detail
