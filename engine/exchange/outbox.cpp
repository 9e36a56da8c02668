#include <millrace/engine/exchange/outbox.hpp>

#include <millrace/engine/batch/cursor.hpp>

#include <utility>

namespace millrace::detail {

Outbox::Outbox(const RecordType& type, ColumnSet columns, Limits limits, const std::vector<Outflow*>& channels,
               SubtaskPlace& producer)
    : type_(type),
      columns_(columns),
      limits_(limits),
      crowded_at_(crowded_at(limits.parcels_per_channel)),
      producer_(producer) {
  for (Outflow* channel : channels) outputs_.push_back({channel});
}

Batch& Outbox::pending(std::size_t consumer) {
  Output& output = outputs_[consumer];
  if (output.pending == nullptr) {
    reclaim(output);
    std::vector<Parcel*>& pool = pool_for(output);
    if (pool.empty()) pool.push_back(&parcels_.emplace_back(type_, limits_.batch_records, columns_));
    output.pending = pool.back();
    pool.pop_back();
  }
  return output.pending->batch;
}

bool Outbox::has_pending(std::size_t consumer) const {
  const Parcel* parcel = outputs_[consumer].pending;
  return parcel != nullptr && !parcel->batch.empty();
}

void Outbox::send(std::size_t consumer, Turn turn, bool ends_turn) { dispatch(consumer, {turn, ends_turn}); }

void Outbox::send_barrier() {
  for (std::size_t consumer = 0; consumer < outputs_.size(); ++consumer) dispatch(consumer, {.is_barrier = true});
}

void Outbox::dispatch(std::size_t consumer, const Envelope& envelope) {
  const std::size_t weight = pending(consumer).footprint();
  Output& output = outputs_[consumer];
  if (!may_send(output)) wait_until_may_send(output);
  Parcel& parcel = *std::exchange(output.pending, nullptr);
  static_cast<Envelope&>(parcel) = envelope;
  parcel.weight = weight;
  bytes_in_flight_ += weight;
  ++output.in_flight;
  if (limits_.limits_backlog) {
    output.backlog.add(parcel);
    load_ = std::max(load_, output.backlog.load_of(parcel.records));
  }
  update_crowding(output);
  output.channel->push(parcel);
}

void Outbox::update_crowding(Output& output) {
  crowded_outputs_ -= output.is_crowded ? 1 : 0;
  output.is_crowded = output.in_flight >= crowded_at_ || output.backlog.is_over_limit();
  crowded_outputs_ += output.is_crowded ? 1 : 0;
}

bool Outbox::has_room() {
  if (!within_half_budget()) reclaim_all(false);
  if (!within_half_budget()) reclaim_all(true);
  return within_half_budget();
}

void Outbox::close(End end) {
  for (const Output& output : outputs_) output.channel->close(end);
}

bool Outbox::may_send(const Output& output) const {
  return output.in_flight < limits_.parcels_per_channel && bytes_in_flight_ <= limits_.bytes;
}

void Outbox::wait_until_may_send(Output& output) {
  const Stopwatch::Lap lap(producer_.stopwatch, &producer_.counters->held_back);
  while (true) {
    const Signal::Epoch epoch = producer_.slot.signal().epoch();
    reclaim_all(true);
    if (may_send(output)) return;
    if (producer_.job.halted().load(std::memory_order_relaxed)) throw Halted{};  // NOLINT(*-exception-baseclass)
    producer_.slot.step_aside();
    producer_.slot.signal().wait(epoch);
  }
}

void Outbox::reclaim(Output& output) {
  while (output.in_flight > 0) {
    Parcel* parcel = output.channel->reclaim();
    if (parcel == nullptr) return;
    --output.in_flight;
    output.backlog.remove(*parcel);
    update_crowding(output);
    bytes_in_flight_ -= parcel->weight;
    parcel->batch.make_ready_for_reuse();
    pool_for(output).push_back(parcel);
  }
}

void Outbox::reclaim_all(bool expect_more) {
  for (Output& output : outputs_) {
    if (expect_more && output.in_flight > 0) output.channel->expect_return();
    reclaim(output);
  }
}

}  // namespace millrace::detail
