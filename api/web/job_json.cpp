#include <millrace/api/web/job_json.hpp>

#include <millrace/api/web/health.hpp>
#include <millrace/engine/metrics/period.hpp>
#include <millrace/operators/formats/json_writer.hpp>

namespace millrace::detail {
namespace {

// docs/monitoring.md describes these. Times are in seconds, and watermarks and `started` in milliseconds since 1970.

struct HistogramView {
  std::vector<double> bounds;
  std::vector<std::uint64_t> counts;
  double sum;
};
MILLRACE_RECORD(HistogramView, bounds, counts, sum)

struct SubtaskView {
  std::uint64_t records_in, records_out, malformed, late, unmatched, bytes_sent;
  double in_per_second, out_per_second, busy, idle, held_back, queue_fill;
  std::uint64_t keys, state_bytes;
  std::optional<std::int64_t> watermark;
  std::optional<std::uint64_t> lag;
  std::map<std::string, std::uint64_t> counters{};
  std::map<std::string, double> gauges{};
  std::map<std::string, HistogramView> histograms{};
};
MILLRACE_RECORD(SubtaskView, records_in, records_out, malformed, late, unmatched, bytes_sent, in_per_second,
                out_per_second, busy, idle, held_back, queue_fill, keys, state_bytes, watermark, lag, counters, gauges,
                histograms)

struct InputView {
  std::size_t from;
  std::string route, side_output;
};
MILLRACE_RECORD(InputView, from, route, side_output)

struct SlowestView {
  std::size_t source;
  std::string part;
  std::optional<std::int64_t> watermark;
};
MILLRACE_RECORD(SlowestView, source, part, watermark)

struct OperatorView {
  std::string name, kind, trouble;
  bool is_serial, waits_for_watermark;
  std::optional<std::int64_t> watermark;
  std::optional<SlowestView> slowest_input{};
  std::vector<InputView> inputs{};
  std::vector<SubtaskView> subtasks{};
};
MILLRACE_RECORD(OperatorView, name, kind, trouble, is_serial, waits_for_watermark, watermark, slowest_input, inputs,
                subtasks)

struct CheckpointsView {
  std::uint64_t completed, bytes;
  double duration, age;
  int restarts;
  std::string restored_from;
};
MILLRACE_RECORD(CheckpointsView, completed, bytes, duration, age, restarts, restored_from)

struct StallView {
  std::size_t waiting;
  std::optional<SlowestView> input;
  double length;
  bool is_alarming;
  std::string advice;
};
MILLRACE_RECORD(StallView, waiting, input, length, is_alarming, advice)

struct JobView {
  std::string name, status, error;
  std::int64_t started;
  double elapsed;
  int parallelism, ranks;
  std::uint64_t records_read;
  std::optional<double> progress;
  CheckpointsView checkpoints;
  std::deque<Moment> history;
  std::optional<double> restarts_in{};
  std::optional<std::size_t> bottleneck{};
  bool bottleneck_is_stuck = false;
  std::vector<StallView> stalls{};
  std::vector<OperatorView> operators{};
};
MILLRACE_RECORD(JobView, name, status, error, started, elapsed, parallelism, ranks, records_read, progress, checkpoints,
                history, restarts_in, bottleneck, bottleneck_is_stuck, stalls, operators)

std::optional<std::int64_t> millis_of(std::optional<Timestamp> time) {
  return time ? std::optional(to_millis(*time)) : std::nullopt;
}

std::optional<SlowestView> view_of(const std::optional<SlowestInput>& input) {
  if (!input) return std::nullopt;
  return SlowestView{input->source, escape_invalid_utf8(input->part), millis_of(input->watermark)};
}

StallView view_of(const Stall& stall) {
  return {stall.waiting, view_of(stall.input), Period::number(stall.length), stall.is_alarming,
          escape_invalid_utf8(stall.advice)};
}

SubtaskView view_of(const SubtaskMetrics& metrics, const Period& period, std::size_t index, std::size_t subtask) {
  SubtaskView view{metrics.records_in,
                   metrics.records_out,
                   metrics.malformed,
                   metrics.late,
                   metrics.unmatched,
                   metrics.bytes_sent,
                   period.rate(index, subtask, &SubtaskMetrics::records_in),
                   period.rate(index, subtask, &SubtaskMetrics::records_out),
                   period.share(index, subtask, &SubtaskMetrics::busy),
                   period.share(index, subtask, &SubtaskMetrics::idle),
                   period.share(index, subtask, &SubtaskMetrics::held_back),
                   metrics.queue_fill,
                   metrics.keys,
                   metrics.state_bytes,
                   millis_of(metrics.watermark),
                   metrics.lag};
  for (const auto& [name, count] : metrics.counters) view.counters[escape_invalid_utf8(name)] = count;
  for (const auto& [name, value] : metrics.gauges) view.gauges[escape_invalid_utf8(name)] = value;
  for (const auto& [name, seen] : metrics.histograms)
    view.histograms[escape_invalid_utf8(name)] = {seen.bounds, seen.counts, seen.sum};
  return view;
}

OperatorView view_of(const OperatorMetrics& metrics, const Period& period, std::size_t index) {
  OperatorView view{escape_invalid_utf8(metrics.name),
                    metrics.kind,
                    escape_invalid_utf8(metrics.trouble()),
                    metrics.is_serial,
                    metrics.waits_for_watermark,
                    millis_of(metrics.watermark),
                    view_of(metrics.slowest_input)};
  for (const OperatorInput& input : metrics.inputs)
    view.inputs.push_back({input.from, input.route, escape_invalid_utf8(input.side_output)});
  for (const SubtaskMetrics& subtask : metrics.subtasks)
    view.subtasks.push_back(view_of(subtask, period, index, view.subtasks.size()));
  return view;
}

}  // namespace

Moment moment_of(const JobResult& job, const JobResult& earlier) {
  Moment moment{Period::number(job.elapsed)};
  moment.read_per_second =
      Period::number(job.records_read - earlier.records_read) / Period::number(job.elapsed - earlier.elapsed);
  if (job.checkpoints.completed > earlier.checkpoints.completed) moment.checkpoint_bytes = job.checkpoints.bytes;
  std::optional<Timestamp> least = Timestamp::max();
  for (const OperatorMetrics& metrics : job.operators) {
    if (metrics.waits_for_watermark) least = std::min(least, metrics.watermark);
  }
  if (least != Timestamp::max()) moment.watermark = millis_of(least);
  return moment;
}

std::string as_json(const JobResult& job, const JobHistory& history) {
  const CheckpointMetrics& checkpoints = job.checkpoints;
  JobView view{escape_invalid_utf8(job.name),
               std::string(status_in_words(job)),
               escape_invalid_utf8(job.error),
               to_millis(history.started),
               Period::number(job.elapsed),
               job.parallelism,
               job.ranks,
               job.records_read,
               job.progress,
               {checkpoints.completed, checkpoints.bytes, Period::number(checkpoints.duration),
                Period::number(checkpoints.age), checkpoints.restarts, escape_invalid_utf8(checkpoints.restored_from)},
               history.moments};
  if (job.restarts_in) view.restarts_in = Period::number(*job.restarts_in);
  if (const OperatorMetrics* const slowest = job.bottleneck(history.earlier))
    view.bottleneck = static_cast<std::size_t>(slowest - job.operators.data());
  view.bottleneck_is_stuck = stuck_operator(job, history.earlier) != nullptr;
  for (const Stall& stall : history.stalls) view.stalls.push_back(view_of(stall));
  const Period period(history.earlier, job);
  for (const OperatorMetrics& metrics : job.operators)
    view.operators.push_back(view_of(metrics, period, view.operators.size()));
  std::string text;
  append_json(text, view);
  return text;
}

}  // namespace millrace::detail
