#pragma once

#include <millrace/engine/base/record.hpp>
#include <millrace/engine/base/time.hpp>

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

/// How a job has ended, if it has.
enum class JobStatus : std::uint8_t {
  running,
  finished,   ///< Every input ended, or the job was drained.
  stopped,    ///< Stopped on endless input. What it had read is written and published.
  cut_short,  ///< Stopped with finite input unread or final totals pending. Nothing incomplete is published.
  cancelled,
  failed,
};

/// What a HistogramMetric has seen.
struct Distribution {
  std::vector<double> bounds{};
  std::vector<std::uint64_t> counts{};  ///< Of the values up to each bound and above the one before; then of the rest.
  double sum = 0;

  MILLRACE_SAVED_FIELDS(Distribution, bounds, counts, sum)
};

/// One parallel instance of an operator. Counts and times are totals since the job started.
struct SubtaskMetrics {
  std::uint64_t records_in = 0;
  std::uint64_t records_out = 0;
  std::uint64_t malformed = 0;   ///< Skipped or diverted.
  std::uint64_t late = 0;        ///< Dropped or diverted.
  std::uint64_t unmatched = 0;   ///< Records of a join that found no partner.
  std::uint64_t bytes_sent = 0;  ///< In batches for other ranks.

  std::chrono::nanoseconds busy{};       ///< In this operator, and not in those that are chained to it.
  std::chrono::nanoseconds idle{};       ///< Its chain was waiting for input, or for its turn on the worker.
  std::chrono::nanoseconds held_back{};  ///< Its chain was waiting for room downstream, or for slower inputs.
  double queue_fill = 0;                 ///< Of its fullest input, from 0 to 1. At 1 the sender is held back.

  std::uint64_t keys = 0;                ///< That have state or timers now.
  std::uint64_t state_bytes = 0;         ///< What strings and containers own is estimated from a sample.
  std::optional<Timestamp> watermark{};  ///< Timestamp::max() once its input has ended.
  std::optional<std::uint64_t> lag{};    ///< For Kafka: the offsets that its partitions have and it has not read.
  std::string trouble{};                 ///< Why it cannot work for now, if it says so. See TroubleReporter.

  std::map<std::string, std::uint64_t> counters{};  ///< These three are the function's own.
  std::map<std::string, double> gauges{};
  std::map<std::string, Distribution> histograms{};

  MILLRACE_SAVED_FIELDS(SubtaskMetrics, records_in, records_out, malformed, late, unmatched, bytes_sent, busy, idle,
                        held_back, queue_fill, keys, state_bytes, watermark, lag, trouble, counters, gauges, histograms)
};

/// An edge of the job's graph.
struct OperatorInput {
  std::size_t from = 0;       ///< A place in JobResult::operators.
  std::string route{};        ///< As explain() shows it, such as "chained" or "by key".
  std::string side_output{};  ///< Its tag, if it is one.
};

/// The input whose watermark is the least of those that an operator waits for.
struct SlowestInput {
  std::size_t source = 0;  ///< A place in JobResult::operators.
  std::string part{};      ///< Such as `topic views partition 3` or `subtask 2`, if the source has several.
  std::optional<Timestamp> watermark{};
};

/// An operator, with the parts that it is made of. Each function adds up its subtasks.
struct OperatorMetrics {
  std::string name;
  std::string kind;  ///< The call that made the operator, such as "map".
  std::vector<SubtaskMetrics> subtasks;
  std::vector<OperatorInput> inputs{};
  bool waits_for_watermark = false;             ///< It has windows, joins or timers in event time.
  std::optional<Timestamp> watermark{};         ///< The least of its subtasks'. Nothing before the first.
  std::optional<SlowestInput> slowest_input{};  ///< Nothing if each has ended or is idle.
  bool is_serial = false;  ///< Most of its work is on one subtask at any parallelism, as a file's writing is.

  /// Each takes a time in proportion to the parallelism.
  std::uint64_t records_in() const;
  std::uint64_t records_out() const;
  std::uint64_t malformed() const;
  std::uint64_t late() const;
  std::uint64_t unmatched() const;
  std::uint64_t keys() const;
  std::uint64_t state_bytes() const;

  /// One of its function's own counters. 0 if it has made none of that name.
  std::uint64_t counter(const std::string& counter_name) const;

  /// The trouble of its first subtask that reports any, or nothing.
  std::string trouble() const;
};

/// A job's checkpoints. All is zero if it takes none.
struct CheckpointMetrics {
  std::string restored_from{};  ///< The checkpoint that the job last started from, if any.
  bool had_finished = false;    ///< That checkpoint's job had finished, so this one did nothing.
  int restarts = 0;
  std::uint64_t completed = 0;  ///< By this job. The rest is about the latest of them.
  std::uint64_t bytes = 0;
  std::chrono::nanoseconds duration{};
  std::chrono::nanoseconds age{};  ///< Since it began: about how much work a crash would undo.

  MILLRACE_SAVED_FIELDS(CheckpointMetrics, restored_from, had_finished, restarts, completed, bytes, duration, age)
};

/// What a job has done: in all from execute() and Job::wait(), and so far from Job::metrics().
struct JobResult {
  std::string name;
  JobStatus status = JobStatus::running;
  std::chrono::nanoseconds elapsed{};
  std::vector<OperatorMetrics> operators;  ///< Each after its inputs.
  std::uint64_t records_read = 0;          ///< By all the sources.
  std::optional<double> progress{};        ///< From 0 to 1, while a job runs whose inputs all know their size.
  int parallelism = 0;                     ///< In each process.
  CheckpointMetrics checkpoints{};
  std::string error{};  ///< Why it has failed, or is about to restart.
  int ranks = 1;        ///< The processes that it runs in. Subtask `i` is in rank `i % ranks`.
  std::optional<std::chrono::nanoseconds> restarts_in{};  ///< If it waits to restart. Zero while it starts again.

  /// The first operator of that name. Throws Error if there is none.
  const OperatorMetrics& at(std::string_view operator_name) const;

  /// The operator that was busiest since the `earlier` metrics, or since the start. Null if the job had time to spare,
  /// and so was waiting for its input.
  const OperatorMetrics* bottleneck(const JobResult& earlier) const;
  const OperatorMetrics* bottleneck() const;

  /// A table of the records in and out, for each operator and subtask.
  std::string summary() const;
};

}  // namespace millrace
