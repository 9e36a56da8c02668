#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

enum class JobStatus : std::uint8_t {
  running,
  finished,   ///< Every input ended, or the job was drained.
  stopped,    ///< Stopped on endless input. What it had read is written and published.
  cut_short,  ///< Stopped with finite input unread or final totals pending. Nothing incomplete is published.
  cancelled,
  failed,
};

struct SubtaskMetrics {
  std::uint64_t records_in = 0;
  std::uint64_t records_out = 0;
  std::uint64_t malformed = 0;  ///< Skipped or diverted.
  std::uint64_t late = 0;       ///< Dropped or diverted.
  std::uint64_t unmatched = 0;  ///< Records of a join that found no partner.
};

struct OperatorMetrics {
  std::string name;
  std::string kind;  ///< The call that made the operator, such as "map".
  std::vector<SubtaskMetrics> subtasks;

  std::uint64_t records_in() const;
  std::uint64_t records_out() const;
  std::uint64_t malformed() const;
  std::uint64_t late() const;
  std::uint64_t unmatched() const;
};

struct CheckpointMetrics {
  std::string restored_from{};  ///< The checkpoint that the job last started from, if any.
  bool had_finished = false;    ///< That checkpoint's job had finished, so this one did nothing.
  int restarts = 0;
  std::uint64_t completed = 0;  ///< By this job. The rest is about the latest of them.
  std::uint64_t bytes = 0;
  std::chrono::nanoseconds duration{};
};

/// What a job has done: in all from execute() and Job::wait(), and so far from Job::metrics().
struct JobResult {
  std::string name;
  JobStatus status = JobStatus::running;
  std::chrono::nanoseconds elapsed{};
  std::vector<OperatorMetrics> operators;  ///< Each after its inputs.
  std::uint64_t records_read = 0;          ///< By all the sources.
  std::optional<double> progress{};        ///< From 0 to 1, while a job runs whose inputs all know their size.
  int parallelism = 0;
  CheckpointMetrics checkpoints{};

  /// The first operator of that name. Throws Error if there is none.
  const OperatorMetrics& at(std::string_view operator_name) const;

  /// A table of the records in and out, for each operator and subtask.
  std::string summary() const;
};

}  // namespace millrace
