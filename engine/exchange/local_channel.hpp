#pragma once

#include <millrace/engine/exchange/channel.hpp>
#include <millrace/engine/runtime/signal.hpp>

#include <boost/lockfree/spsc_queue.hpp>

#include <atomic>

namespace millrace::detail {

/// A channel within one process. Only pointers to parcels move, and no call takes a lock.
class LocalChannel final : public Outflow, public Inflow {
 public:
  LocalChannel(std::size_t capacity, Signal& producer, Signal& consumer)
      : Inflow(capacity), full_(capacity), empty_(capacity), producer_(producer), consumer_(consumer) {}

  bool is_local() const override { return &producer_ == &consumer_; }

  void push(Parcel& parcel) override {
    arrived_.add(1);
    full_.push(&parcel);
    consumer_.notify();
  }

  Parcel* reclaim() override {
    Parcel* parcel = nullptr;
    empty_.pop(parcel);
    return parcel;
  }

  void expect_return() override { producer_waits_.exchange(true, std::memory_order_acq_rel); }

  void close(End end) override {
    end_.store(end, std::memory_order_release);
    consumer_.notify();
  }

  Parcel* peek() override { return full_.read_available() > 0 ? full_.front() : nullptr; }

  void give_back(Parcel& parcel) override {
    // Plain records go back to their producer, which uses their memory again.
    if (!parcel.batch.type().plain_data) parcel.batch.clear();
    parcel.read_at = coarse_time();
    full_.pop();
    taken_.add(1);
    empty_.push(&parcel);
    if (producer_waits_.exchange(false, std::memory_order_acq_rel)) producer_.notify();
  }

  End end() override {
    const End end = end_.load(std::memory_order_acquire);
    return end == End::open || peek() != nullptr ? End::open : end;
  }

 private:
  alignas(64) boost::lockfree::spsc_queue<Parcel*> full_;
  boost::lockfree::spsc_queue<Parcel*> empty_;
  Signal& producer_;
  Signal& consumer_;
  std::atomic<End> end_{End::open};
  alignas(64) std::atomic<bool> producer_waits_{false};
};

}  // namespace millrace::detail
