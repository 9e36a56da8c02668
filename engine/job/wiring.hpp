#pragma once

#include <millrace/engine/cluster/remote_channel.hpp>
#include <millrace/engine/cluster/remote_turns.hpp>
#include <millrace/engine/exchange/local_channel.hpp>
#include <millrace/engine/exchange/outbox.hpp>
#include <millrace/engine/runtime/operator_instance.hpp>
#include <millrace/engine/subtasks/subtask.hpp>

#include <deque>

namespace millrace::detail {

/// Joins a deployment's subtasks, to each other and to those in other processes, and owns what joins them.
///
/// Every process goes through the whole plan in the same order, its own part or not, and so numbers the addresses
/// alike.
class Wiring {
 public:
  /// A step's instances and their subtasks. Those in other processes are null.
  struct Side {
    const Step& step;
    std::span<const std::unique_ptr<Subtask>> subtasks;
    std::span<const std::unique_ptr<OperatorInstance>> instances;
  };

  /// `network` is null if the job has one process. Both must outlive it.
  Wiring(JobControl& job, Network* network);

  const Placement& placement() const { return placement_; }

  /// Makes the channels of `to`'s link with that index. Throws Error if its records would have to leave the process,
  /// and cannot.
  void add_exchange(const Side& from, const Side& to, std::size_t link_index);

  /// The next address, at that rank.
  Peer next_peer(int rank) { return {*network_, rank, ++last_address_}; }

  /// Lets max_drift() see the inputs of every process.
  void share_alignment();

 private:
  struct Ends {
    Outflow* out = nullptr;
    Inflow* in = nullptr;
  };

  Ends connect(const Side& from, std::size_t producer, const Side& to, std::size_t consumer,
               const RemoteInflow::Shape& shape);
  Outbox::Limits limits(const RecordType& type, std::size_t producers, std::size_t consumers) const;

  JobControl& job_;
  Network* network_;
  Placement placement_;
  Address last_address_ = Network::kControl;
  std::deque<LocalChannel> local_;
  std::deque<RemoteOutflow> outgoing_;
  std::deque<RemoteInflow> incoming_;
  std::optional<Subscriber> alignment_;
};

}  // namespace millrace::detail
