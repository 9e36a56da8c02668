#pragma once

#include <millrace/engine/runtime/gate.hpp>
#include <millrace/engine/runtime/operator_instance.hpp>
#include <millrace/engine/runtime/router.hpp>
#include <millrace/engine/runtime/turn_counter.hpp>

#include <chrono>
#include <deque>
#include <memory>
#include <vector>

namespace millrace::detail {

/// One parallel instance of a stage: a chain of operators, and a router for each edge that leaves it.
///
/// Threads: one at a time, always of the same worker.
class Subtask : public Task {
 public:
  Subtask(JobControl& job, Worker::Seat& seat, int index);

  SubtaskPlace& place() { return place_; }

  /// Add operators upstream first.
  OperatorInstance& add_operator(const Plan& plan, NodeId id, JobCounters& counters);
  void add_router(std::unique_ptr<Router> router, OperatorInstance& from, std::size_t port);

  Progress step() noexcept final;
  Clock::time_point deadline() const final { return place_.wake_time; }

 protected:
  /// Feeds the chain a little input, if there is any and the routers have room.
  virtual Progress feed() = 0;

  OperatorInstance& head() { return operators_.front(); }
  bool has_room();
  void begin_turn(Turn turn);
  void end_turn();

  /// Sends on all that the chain has gathered or partly batched.
  void send_everything();
  void flush();
  double load() const;

  /// Learns from how long some records took how often loops should look for a halt.
  void pace(std::uint64_t records, Clock::duration elapsed);

  /// Ends every operator's input and closes the channels.
  Progress finish(End end);

 private:
  struct Exit {
    std::unique_ptr<Router> router;
    const OperatorInstance* from;
  };

  void wake_operators();
  void pass_receipts_on();

  SubtaskPlace place_;
  std::deque<OperatorInstance> operators_;
  std::vector<Exit> exits_;
  bool opened_ = false;
  End end_ = End::open;
};

/// A subtask that is fed by channels.
class GateSubtask final : public Subtask {
 public:
  /// `type` is that of the records that arrive.
  GateSubtask(JobControl& job, Worker::Seat& seat, int index, const RecordType& type);

  Gate& gate() { return gate_; }

 private:
  Progress feed() override;
  void read(Parcel& parcel);
  bool pass_on_ended_inputs();

  Gate gate_;
  Batch only_ticks_;
};

/// A subtask whose first operator is a source.
class SourceSubtask final : public Subtask {
 public:
  SourceSubtask(JobControl& job, Worker::Seat& seat, int index, TurnCounter& turns);

 private:
  Progress feed() override;
  void await_earlier_turns();
  bool may_read();
  End own_end();
  End requested_end();
  void resize_turns(Clock::duration elapsed);

  TurnCounter& turns_;
  std::size_t member_;
  Row turn_records_ = 1;
};

}  // namespace millrace::detail
