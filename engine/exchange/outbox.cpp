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
  for (Outflow* channel : channels) ways_.push_back({channel});
}

Batch& Outbox::pending(std::size_t consumer) {
  Way& way = ways_[consumer];
  if (way.pending == nullptr) {
    reclaim(way);
    std::vector<Parcel*>& pool = pool_for(way);
    if (pool.empty()) pool.push_back(&parcels_.emplace_back(type_, limits_.batch_records, columns_));
    way.pending = pool.back();
    pool.pop_back();
  }
  return way.pending->batch;
}

bool Outbox::has_pending(std::size_t consumer) const {
  const Parcel* parcel = ways_[consumer].pending;
  return parcel != nullptr && !parcel->batch.empty();
}

void Outbox::send(std::size_t consumer, Turn turn, bool ends_turn) { dispatch(consumer, {turn, ends_turn}); }

void Outbox::send_barrier() {
  for (std::size_t consumer = 0; consumer < ways_.size(); ++consumer) dispatch(consumer, {.is_barrier = true});
}

void Outbox::dispatch(std::size_t consumer, const Envelope& envelope) {
  const std::size_t weight = pending(consumer).footprint();
  Way& way = ways_[consumer];
  if (!may_send(way)) wait_until_may_send(way);
  Parcel& parcel = *std::exchange(way.pending, nullptr);
  static_cast<Envelope&>(parcel) = envelope;
  parcel.weight = weight;
  bytes_in_flight_ += weight;
  ++way.in_flight;
  if (limits_.limits_backlog) {
    way.backlog.add(parcel);
    load_ = std::max(load_, way.backlog.load_of(parcel.records));
  }
  update_crowding(way);
  way.channel->push(parcel);
}

void Outbox::update_crowding(Way& way) {
  crowded_ways_ -= way.is_crowded ? 1 : 0;
  way.is_crowded = way.in_flight >= crowded_at_ || way.backlog.is_over_limit();
  crowded_ways_ += way.is_crowded ? 1 : 0;
}

bool Outbox::has_room() {
  if (!within_half_budget()) reclaim_all(false);
  if (!within_half_budget()) reclaim_all(true);
  return within_half_budget();
}

void Outbox::close(End end) {
  for (const Way& way : ways_) way.channel->close(end);
}

bool Outbox::may_send(const Way& way) const {
  return way.in_flight < limits_.parcels_per_channel && bytes_in_flight_ <= limits_.bytes;
}

void Outbox::wait_until_may_send(Way& way) {
  const Stopwatch::Lap lap(producer_.stopwatch, &producer_.counters->held_back);
  while (true) {
    const Signal::Ticket ticket = producer_.seat.signal().ticket();
    reclaim_all(true);
    if (may_send(way)) return;
    if (producer_.job.halted().load(std::memory_order_relaxed)) throw Halted{};  // NOLINT(*-exception-baseclass)
    producer_.seat.step_aside();
    producer_.seat.signal().wait(ticket);
  }
}

void Outbox::reclaim(Way& way) {
  while (way.in_flight > 0) {
    Parcel* parcel = way.channel->reclaim();
    if (parcel == nullptr) return;
    --way.in_flight;
    way.backlog.remove(*parcel);
    update_crowding(way);
    bytes_in_flight_ -= parcel->weight;
    parcel->batch.make_ready_for_reuse();
    pool_for(way).push_back(parcel);
  }
}

void Outbox::reclaim_all(bool expect_more) {
  for (Way& way : ways_) {
    if (expect_more && way.in_flight > 0) way.channel->expect_return();
    reclaim(way);
  }
}

}  // namespace millrace::detail
