#pragma once

#include <millrace/engine/checkpoint/recovery.hpp>
#include <millrace/engine/metrics/counted_plan.hpp>
#include <millrace/engine/runtime/job_control.hpp>

#include <variant>

namespace millrace::detail {

// What the processes of one job tell each other, apart from records. Rank 0 leads, and makes every decision.

/// An error on its way to another process.
struct Failure {
  static Failure of(const std::exception_ptr& error);
  std::exception_ptr as_error() const;

  std::string message;
  std::optional<std::string> mismatched_id;

  MILLRACE_SAVED_FIELDS(Failure, message, mismatched_id)
};

/// How a deployment has ended in one process, or the job in all.
struct Ending {
  static Ending of(const JobDriver& job, Readings readings);

  Outcome outcome;
  std::optional<Failure> failure;
  Readings readings;
  CheckpointMetrics checkpoints{};

  MILLRACE_SAVED_FIELDS(Ending, outcome, failure, readings, checkpoints)
};

struct Cancel {};

struct Launch {
  std::uint32_t deployment;
  std::optional<Resumption> resumption;
  bool takes_checkpoints;

  MILLRACE_SAVED_FIELDS(Launch, deployment, resumption, takes_checkpoints)
};

using RaiseBarrier = PendingCheckpoint::Purpose;

struct CompleteBarrier {
  std::vector<CheckpointNumber> safe;

  MILLRACE_SAVED_FIELDS(CompleteBarrier, safe)
};

struct BlockStored {};

/// From the leader.
using Command = std::variant<JobControl::Request, Cancel, Failure, Launch, Directives::Phase, RaiseBarrier, BlockStored,
                             CompleteBarrier, Ending>;

struct Opened {};

/// The block's bytes follow it.
struct StoreBlock {};

struct Saved {
  /// Each block's offset is its number among those that were sent for this checkpoint.
  std::vector<SavedOperator> operators;
  std::vector<Safety> safety;

  MILLRACE_SAVED_FIELDS(Saved, operators, safety)
};

/// To the leader. An Outcome says that the rank's subtasks have finished, and an Ending that they have left.
using Notice = std::variant<JobControl::Request, Cancel, Failure, Opened, StoreBlock, Saved, Readings, Outcome, Ending>;

}  // namespace millrace::detail
