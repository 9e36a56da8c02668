#pragma once

#include <millrace/engine/exchange/router.hpp>
#include <millrace/engine/runtime/operator_instance.hpp>

#include <chrono>
#include <memory>
#include <vector>

namespace millrace::detail {

/// One parallel instance of a stage: a chain of operators, and a router for each edge that leaves it.
///
/// Threads: one at a time, always of the same worker.
class Subtask : public Task {
 public:
  Subtask(JobControl& job, Worker::Slot& slot, int index);

  SubtaskPlace& place() { return place_; }

  /// Add operators upstream first.
  void add_operator(OperatorInstance& instance);
  void add_router(std::unique_ptr<Router> router, OperatorInstance& from, std::size_t port);

  Progress step() noexcept final;
  Clock::time_point deadline() const final { return end_ == End::open ? place_.wake_time : kNever; }

 protected:
  /// Feeds the chain a little input, if there is any and the routers have room.
  virtual Progress feed() = 0;

  /// See SubtaskMetrics. Any thread may call it.
  virtual double queue_fill() const { return 0; }

  OperatorInstance& head() { return *operators_.front(); }
  bool has_room();

  /// Says what the subtask is waiting for when it is in no operator.
  void note_held_back(bool is_held_back);

  void begin_turn(Turn turn);
  void end_turn();

  /// Sends on all that the chain has gathered or partly batched.
  void send_everything();
  void flush();
  double load() const;

  /// Learns from how long some records took how often loops should look for a halt.
  void pace(std::uint64_t records, Clock::duration elapsed);

  bool is_barrier_raised() const { return directives().barrier > passed_barrier_; }
  bool is_commit_due() const { return directives().completed > committed_; }
  std::uint64_t passed_barrier() const { return passed_barrier_; }
  const Directives& directives() const { return place_.job.directives(); }

  /// Has every operator begin to save its state, and sends the barrier on.
  Progress pass_barrier();

  /// A barrier was raised after the subtask had finished.
  virtual void before_late_barrier() {}

  /// Ends every operator's input and closes the channels.
  Progress finish(End end);

 private:
  struct Exit {
    std::unique_ptr<Router> router;
    const OperatorInstance* from;
  };

  void open();
  Progress work();
  Progress linger();
  void leave();
  void save();
  bool keep_saving();
  Progress feed_and_save();
  void commit();
  void wake_operators();

  SubtaskPlace place_;
  std::vector<OperatorInstance*> operators_;
  std::vector<Exit> exits_;
  bool opened_ = false;
  bool started_ = false;
  std::uint64_t passed_barrier_;
  std::uint64_t committed_;
  End end_ = End::open;
};

}  // namespace millrace::detail
