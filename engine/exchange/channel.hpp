#pragma once

#include <millrace/engine/runtime/record_type.hpp>
#include <millrace/engine/runtime/signal.hpp>

#include <boost/lockfree/spsc_queue.hpp>

#include <atomic>
#include <cstdint>

namespace millrace::detail {

using Turn = std::uint64_t;

/// How a stream ended. Where several meet, the last in this list counts.
enum class End : std::uint8_t {
  open,
  complete,
  suspended,  ///< For a rescale, after which the stream goes on.
  stopped,    ///< An endless input was stopped.
  cut_short,  ///< Records that belong to the result will never come.
};

/// What a consumer must know of a batch, or what is sent in place of one.
struct Envelope {
  Turn turn = 0;
  bool ends_turn = false;
  bool is_barrier = false;                ///< A checkpoint holds all that came before it, and nothing after.
  std::shared_ptr<const void> receipt{};  ///< Like a barrier, it belongs to no turn.
};

/// A batch in transit. Its producer owns it throughout, and reuses it when it comes back.
struct alignas(64) Parcel : Envelope {
  Parcel(const RecordType& type, Row capacity, ColumnSet columns) : batch(type, capacity, columns) {}

  Batch batch;
  std::size_t weight = 0;  ///< What it took from its producer's budget.
};

/// Carries parcels, in order, from one subtask to another, and brings them back. No call blocks or takes a lock.
///
/// Threads: the producer alone calls push(), reclaim(), expect_return() and close(); the consumer alone the rest.
class Channel {
 public:
  /// The producer must keep no more than `capacity` parcels out.
  Channel(std::size_t capacity, Signal& producer, Signal& consumer)
      : full_(capacity), empty_(capacity), producer_(producer), consumer_(consumer) {}

  /// Whether both ends are on one worker.
  bool is_local() const { return &producer_ == &consumer_; }

  void push(Parcel& parcel) {
    full_.push(&parcel);
    consumer_.notify();
  }

  Parcel* reclaim() {
    Parcel* parcel = nullptr;
    empty_.pop(parcel);
    return parcel;
  }

  /// Asks to be notified of the next parcel that comes back. Try reclaim() again afterwards.
  void expect_return() { producer_waits_.exchange(true, std::memory_order_acq_rel); }

  void close(End end) {
    end_.store(end, std::memory_order_release);
    consumer_.notify();
  }

  Parcel* peek() { return full_.read_available() > 0 ? full_.front() : nullptr; }

  /// Returns the parcel that peek() gave.
  void give_back(Parcel& parcel) {
    // Plain records go back to their producer, which uses their memory again.
    if (!parcel.batch.type().plain_data) parcel.batch.clear();
    full_.pop();
    empty_.push(&parcel);
    if (producer_waits_.exchange(false, std::memory_order_acq_rel)) producer_.notify();
  }

  /// Open until the channel is both closed and empty.
  End end() {
    const End end = end_.load(std::memory_order_acquire);
    return end == End::open || peek() != nullptr ? End::open : end;
  }

 private:
  boost::lockfree::spsc_queue<Parcel*> full_;
  boost::lockfree::spsc_queue<Parcel*> empty_;
  Signal& producer_;
  Signal& consumer_;
  std::atomic<End> end_{End::open};
  alignas(64) std::atomic<bool> producer_waits_{false};
};

}  // namespace millrace::detail
