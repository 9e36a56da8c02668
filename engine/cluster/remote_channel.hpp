#pragma once

#include <millrace/engine/cluster/network.hpp>
#include <millrace/engine/exchange/channel.hpp>
#include <millrace/engine/runtime/job_control.hpp>
#include <millrace/engine/runtime/operator.hpp>

#include <deque>
#include <map>

namespace millrace::detail {

// The ends of a channel between two processes. A parcel stays with its producer until the consumer has read its copy,
// and says so. That word is the channel's credit. So the network never holds more than the consumer has room for, and
// a full channel delays no other.

/// Throws Error, with the way out, if the operator's input, of this type, cannot go to another process.
void require_sendable(const RecordType& type, const std::string& operator_name);

class RemoteOutflow final : public Outflow {
 public:
  RemoteOutflow(const Peer& consumer, ColumnSet columns, Signal& producer, Count& bytes_sent);

  bool is_local() const override { return true; }
  void push(Parcel& parcel) override;
  Parcel* reclaim() override;
  void expect_return() override { producer_waits_.exchange(true, std::memory_order_acq_rel); }
  void close(End end) override;

 private:
  void take_credit();

  Peer consumer_;
  ColumnSet columns_;
  Signal& producer_;
  Count& bytes_sent_;
  std::deque<Parcel*> out_;
  std::uint64_t reclaimed_ = 0;
  std::atomic<std::uint64_t> returned_{0};
  std::atomic<Duration> last_returned_at_{};
  std::atomic<bool> producer_waits_{false};
  Subscriber subscriber_;
};

class RemoteInflow final : public Inflow {
 public:
  /// What the producer's batches are like.
  struct Shape {
    const RecordType& type;
    Row records;
    ColumnSet columns;
  };

  RemoteInflow(const Peer& producer, const Shape& shape, Signal& consumer, const JobControl& job);

  Parcel* peek() override;
  void give_back(Parcel& parcel) override;
  End end() override;

 private:
  void hear(Mail& mail);

  Peer producer_;
  Shape shape_;
  Signal& consumer_;
  std::mutex mutex_;
  std::deque<Mail> waiting_;
  std::atomic<End> end_{End::open};
  std::optional<Parcel> parcel_;
  bool has_parcel_ = false;
  Subscriber subscriber_;
};

}  // namespace millrace::detail
