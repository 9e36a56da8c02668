#pragma once

#include <millrace/engine/job/wiring.hpp>
#include <millrace/engine/metrics/counted_plan.hpp>
#include <millrace/engine/subtasks/subtask.hpp>
#include <millrace/engine/subtasks/turn_counter.hpp>

#include <deque>

namespace millrace::detail {

/// A plan expanded into subtasks and channels, each subtask in a slot of a worker. Nothing runs until start().
///
/// A rescale suspends one deployment and makes the next. Instances of an operator whose parallelism stays the same
/// move over as they are. The others hand their state to new ones.
class Deployment {
 public:
  /// The first three must outlive it. With a network, it makes only this process's subtasks. Takes the surviving
  /// instances from `suspended`, if there is one.
  Deployment(CountedPlan& counted, JobDriver& job, Network* network, Deployment* suspended);

  void start();

  /// Instead of start(): runs the subtasks on the calling thread, until none has work.
  void run_until_idle();

  /// Call only after every subtask has left.
  void join();

  /// Throws Error if some state could not follow a change to `next`.
  void require_movable(const Plan& next) const;

  /// About how much new memory a hand-over needs.
  std::size_t bytes_to_move() const;

  /// Once it is suspended and joined: saves and closes the instances that `next` replaces.
  std::shared_ptr<PendingCheckpoint> hand_over(const Plan& next);

  /// Once it is suspended and joined: closes every instance that is still open, when the rescale has failed.
  void close();

 private:
  using Instances = std::vector<std::unique_ptr<OperatorInstance>>;

  bool is_replaced(NodeId id, const Plan& next) const;
  std::unique_ptr<OperatorInstance> make_instance(const Step& step, std::size_t subtask, Deployment* suspended);
  Worker& worker_for(const Step& head, std::size_t subtask);
  void add_stage(const Stage& stage, Deployment* suspended);
  std::unique_ptr<Subtask> make_subtask(NodeId head, std::size_t index);
  Wiring::Side side_of(NodeId id) const { return {plan_.steps[id], subtasks_[plan_.steps[id].stage], instances_[id]}; }

  const Plan& plan_;
  JobCounters& counters_;
  JobDriver& job_;
  Network* network_;
  bool core_for_each_worker_;
  std::deque<Worker> workers_;
  std::vector<Worker*> shared_workers_;
  std::deque<TurnCounter> turn_counters_;
  std::deque<TurnDispatcher> dispatchers_;
  Wiring wiring_;
  std::vector<std::vector<std::unique_ptr<Subtask>>> subtasks_;  // By stage. Null where one is in another process.
  std::vector<Instances> instances_;                             // By step. Null where one is in another process.
  std::vector<bool> replaced_;                                   // By step, after hand_over().
};

}  // namespace millrace::detail
