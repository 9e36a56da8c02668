#pragma once

#include <millrace/engine/runtime/subtask.hpp>

#include <deque>
#include <memory>
#include <vector>

namespace millrace::detail {

/// A plan expanded into subtasks and channels, each subtask seated on a worker. Nothing runs until the workers start.
class Deployment {
 public:
  /// Adds to `workers`. `counters` has an entry for each step and subtask. All four must outlive the deployment.
  Deployment(const Plan& plan, JobControl& job, std::deque<Worker>& workers, JobCounters& counters);

 private:
  Worker& add_worker();
  Worker& worker_for(const Step& head, int subtask);
  void add_stage(const Stage& stage);
  Subtask& add_subtask(const Step& head, int index);
  void add_exchange(const Step& to, const Link& link, std::size_t link_index);
  Outbox::Limits limits(const RecordType& type, int producers, std::size_t consumers) const;

  const Plan& plan_;
  JobControl& job_;
  std::deque<Worker>& workers_;
  JobCounters& counters_;
  bool core_for_each_worker_;
  std::vector<Worker*> shared_workers_;
  std::deque<TurnCounter> turn_counters_;
  std::deque<Channel> channels_;
  std::vector<std::vector<std::unique_ptr<Subtask>>> subtasks_;  // By stage.
  std::vector<std::vector<OperatorInstance*>> instances_;        // By step.
};

}  // namespace millrace::detail
