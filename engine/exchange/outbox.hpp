#pragma once

#include <millrace/engine/exchange/backlog.hpp>
#include <millrace/engine/runtime/subtask_place.hpp>

#include <deque>
#include <vector>

namespace millrace::detail {

/// One producer's side of an edge: a batch being filled for each consumer, and the memory that may be in flight.
///
/// A subtask starts new work only while has_room(), which is half the budget. Work under way may use the other half,
/// and past that send() waits. What is in flight belongs to this turn or earlier ones, so it always drains.
class Outbox {
 public:
  struct Limits {
    Row batch_records;
    std::size_t parcels_per_channel;
    std::size_t bytes;
    bool limits_backlog = true;
  };

  Outbox(const RecordType& type, ColumnSet columns, Limits limits, const std::vector<Outflow*>& channels,
         SubtaskPlace& producer);

  std::size_t consumers() const { return outputs_.size(); }
  ColumnSet columns() const { return columns_; }
  Row batch_records() const { return limits_.batch_records; }

  Batch& pending(std::size_t consumer);
  bool has_pending(std::size_t consumer) const;
  void send(std::size_t consumer, Turn turn, bool ends_turn);

  /// It goes to every consumer, none of which may have anything pending.
  void send_barrier();

  /// If not, the producer's worker is notified when that may have changed.
  bool has_room();

  /// The greatest Backlog::load_of() among the parcels that were sent since reset_load().
  double load() const { return load_; }
  void reset_load() { load_ = 0; }

  void close(End end);

 private:
  struct Output {
    Outflow* channel;
    Parcel* pending = nullptr;
    std::size_t in_flight = 0;
    Backlog backlog{};
    bool is_crowded = false;
  };

  bool within_half_budget() const { return crowded_outputs_ == 0 && bytes_in_flight_ <= limits_.bytes / 2; }
  std::vector<Parcel*>& pool_for(const Output& output) {
    return output.channel->is_local() ? free_local_ : free_remote_;
  }
  void dispatch(std::size_t consumer, const Envelope& envelope);
  bool may_send(const Output& output) const;
  void wait_until_may_send(Output& output);
  void update_crowding(Output& output);
  void reclaim(Output& output);
  void reclaim_all(bool expect_more);

  const RecordType& type_;
  ColumnSet columns_;
  Limits limits_;
  std::size_t crowded_at_;
  std::vector<Output> outputs_;
  SubtaskPlace& producer_;
  std::deque<Parcel> parcels_;
  // Kept apart, since writing to memory that another core has just read is slow.
  std::vector<Parcel*> free_local_;
  std::vector<Parcel*> free_remote_;
  std::size_t bytes_in_flight_ = 0;
  std::size_t crowded_outputs_ = 0;
  double load_ = 0;
};

}  // namespace millrace::detail
