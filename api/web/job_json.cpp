#include <millrace/api/web/job_json.hpp>

#include <millrace/api/web/health.hpp>
#include <millrace/engine/metrics/period.hpp>
#include <millrace/operators/formats/json_writer.hpp>

#include <fmt/ranges.h>

#include <ranges>

namespace millrace::detail {
namespace {

// docs/monitoring.md describes these. Times are in seconds, and watermarks and `started` in milliseconds since 1970.

std::optional<std::int64_t> millis_of(std::optional<Timestamp> time) { return time.transform(to_millis); }

/// A name and its value, as they stand in a JSON object. Text may have bytes that are not UTF-8, which are escaped.
struct JsonMember {
  template <class T>
  JsonMember(std::string_view name, const T& value) {
    append_json(text, escape_invalid_utf8(name));
    text += ':';
    if constexpr (std::same_as<T, std::string> || std::same_as<T, std::string_view>) {
      append_json(text, escape_invalid_utf8(value));
    } else {
      append_json(text, value);
    }
  }

  std::string text;
};

RawJson json_object(const std::vector<JsonMember>& members) {
  return RawJson(fmt::format("{{{}}}", fmt::join(members | std::views::transform(&JsonMember::text), ",")));
}

/// An object with a member for each of a function's own metrics.
template <class Metric, class View = std::identity>
RawJson json_by_name(const std::map<std::string, Metric>& metrics, View view = {}) {
  std::vector<JsonMember> members;
  members.reserve(metrics.size());
  for (const auto& [name, metric] : metrics) members.emplace_back(name, view(metric));
  return json_object(members);
}

RawJson histogram_json(const Distribution& seen) {
  return json_object({{"bounds", seen.bounds}, {"counts", seen.counts}, {"sum", seen.sum}});
}

RawJson slowest_json(const SlowestInput& input) {
  return json_object({{"source", input.source}, {"part", input.part}, {"watermark", millis_of(input.watermark)}});
}

RawJson input_json(const OperatorInput& input) {
  return json_object({{"from", input.from}, {"route", input.route}, {"side_output", input.side_output}});
}

RawJson stall_json(const Stall& stall) {
  return json_object({{"waiting", stall.waiting},
                      {"input", stall.input.transform(slowest_json)},
                      {"length", Period::number(stall.length)},
                      {"is_alarming", stall.is_alarming},
                      {"advice", stall.advice}});
}

RawJson checkpoints_json(const CheckpointMetrics& checkpoints) {
  return json_object({{"completed", checkpoints.completed},
                      {"bytes", checkpoints.bytes},
                      {"duration", Period::number(checkpoints.duration)},
                      {"age", Period::number(checkpoints.age)},
                      {"restarts", checkpoints.restarts},
                      {"restored_from", checkpoints.restored_from}});
}

RawJson subtask_json(const SubtaskMetrics& metrics, const Period& period, std::size_t index, std::size_t subtask) {
  return json_object({{"records_in", metrics.records_in},
                      {"records_out", metrics.records_out},
                      {"malformed", metrics.malformed},
                      {"late", metrics.late},
                      {"unmatched", metrics.unmatched},
                      {"bytes_sent", metrics.bytes_sent},
                      {"in_per_second", period.rate(index, subtask, &SubtaskMetrics::records_in)},
                      {"out_per_second", period.rate(index, subtask, &SubtaskMetrics::records_out)},
                      {"busy", period.share(index, subtask, &SubtaskMetrics::busy)},
                      {"idle", period.share(index, subtask, &SubtaskMetrics::idle)},
                      {"held_back", period.share(index, subtask, &SubtaskMetrics::held_back)},
                      {"queue_fill", metrics.queue_fill},
                      {"keys", metrics.keys},
                      {"state_bytes", metrics.state_bytes},
                      {"watermark", millis_of(metrics.watermark)},
                      {"lag", metrics.lag},
                      {"counters", json_by_name(metrics.counters)},
                      {"gauges", json_by_name(metrics.gauges)},
                      {"histograms", json_by_name(metrics.histograms, histogram_json)}});
}

RawJson operator_json(const OperatorMetrics& metrics, const Period& period, std::size_t index) {
  std::vector<RawJson> subtasks;
  subtasks.reserve(metrics.subtasks.size());
  for (const SubtaskMetrics& subtask : metrics.subtasks)
    subtasks.push_back(subtask_json(subtask, period, index, subtasks.size()));
  return json_object({{"name", metrics.name},
                      {"kind", metrics.kind},
                      {"trouble", metrics.trouble()},
                      {"is_serial", metrics.is_serial},
                      {"waits_for_watermark", metrics.waits_for_watermark},
                      {"watermark", millis_of(metrics.watermark)},
                      {"slowest_input", metrics.slowest_input.transform(slowest_json)},
                      {"inputs", metrics.inputs | std::views::transform(input_json) | std::ranges::to<std::vector>()},
                      {"subtasks", subtasks}});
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
  const Period period(history.earlier, job);
  std::vector<RawJson> operators;
  operators.reserve(job.operators.size());
  for (const OperatorMetrics& metrics : job.operators)
    operators.push_back(operator_json(metrics, period, operators.size()));
  const OperatorMetrics* const bottleneck = job.bottleneck(history.earlier);
  return json_object(
      {{"name", job.name},
       {"status", status_in_words(job)},
       {"error", job.error},
       {"started", to_millis(history.started)},
       {"elapsed", Period::number(job.elapsed)},
       {"parallelism", job.parallelism},
       {"ranks", job.ranks},
       {"records_read", job.records_read},
       {"progress", job.progress},
       {"checkpoints", checkpoints_json(job.checkpoints)},
       {"history", history.moments},
       {"restarts_in", job.restarts_in.transform([](auto wait) { return Period::number(wait); })},
       {"bottleneck", bottleneck != nullptr ? std::optional(bottleneck - job.operators.data()) : std::nullopt},
       {"bottleneck_is_stuck", stuck_operator(job, history.earlier) != nullptr},
       {"stalls", history.stalls | std::views::transform(stall_json) | std::ranges::to<std::vector>()},
       {"operators", operators}});
}

}  // namespace millrace::detail
