#pragma once

#include <millrace/engine/base/time.hpp>
#include <millrace/engine/batch/end.hpp>
#include <millrace/engine/batch/record_type.hpp>
#include <millrace/engine/metrics/counters.hpp>

#include <algorithm>
#include <cstdint>
#include <ctime>

namespace millrace::detail {

using Turn = std::uint64_t;

/// A steady clock that is right to a few milliseconds, and cheap enough to read for every parcel.
inline Duration coarse_time() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + Duration(now.tv_nsec / 1'000'000);
}

/// What a consumer must know of a batch, or what is sent in place of one.
struct Envelope {
  Turn turn = 0;
  bool ends_turn = false;
  bool is_barrier = false;  ///< A checkpoint holds all that came before it, and nothing after. It is in no turn.
};

/// A batch in transit. Its producer owns it throughout, and reuses it when it comes back.
struct alignas(64) Parcel : Envelope {
  Parcel(const RecordType& type, Row capacity, ColumnSet columns) : batch(type, capacity, columns) {}

  Batch batch;
  std::size_t weight = 0;  ///< What it took from its producer's budget.

  // For the channel's Backlog.
  Row records = 0;
  std::size_t backlog = 0;  ///< The records that were out once it had been sent.
  Duration sent_at{};
  Duration read_at{};
};

/// A producer starts no new work while this many of its parcels are out on a channel of that capacity.
constexpr std::size_t crowded_at(std::size_t capacity) { return (capacity + 1) / 2; }

/// The producer's end of a channel, which carries parcels in order from one subtask to another, and brings them back.
/// No call waits for the consumer. The producer must keep no more parcels out than the channel's capacity.
class Outflow {
 public:
  virtual ~Outflow() = default;

  /// Whether only the producer's own worker touches the parcels.
  virtual bool is_local() const = 0;

  virtual void push(Parcel& parcel) = 0;

  /// The oldest parcel, if the consumer is done with it. Its `read_at` says when that was.
  virtual Parcel* reclaim() = 0;

  /// Asks to be notified of the next parcel that comes back. Try reclaim() again afterwards.
  virtual void expect_return() = 0;

  virtual void close(End end) = 0;
};

/// The consumer's end. No call waits for the producer.
class Inflow {
 public:
  virtual ~Inflow() = default;

  virtual Parcel* peek() = 0;

  /// Returns the parcel that peek() gave.
  virtual void give_back(Parcel& parcel) = 0;

  /// Open until the channel is both closed and empty.
  virtual End end() = 0;

  /// From 0 to 1, at which the producer is held back. Any thread may call it.
  double fill() const {
    const std::uint64_t taken = taken_.get();
    return std::min(static_cast<double>(std::max(arrived_.get(), taken) - taken) / crowd_, 1.0);
  }

 protected:
  explicit Inflow(std::size_t capacity) : crowd_(static_cast<double>(crowded_at(capacity))) {}

  alignas(64) Count arrived_;
  alignas(64) Count taken_;

 private:
  double crowd_;
};

}  // namespace millrace::detail
