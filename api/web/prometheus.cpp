#include <millrace/api/web/prometheus.hpp>

#include <millrace/api/web/health.hpp>
#include <millrace/engine/base/utf8.hpp>
#include <millrace/engine/metrics/period.hpp>

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <limits>

namespace millrace::detail {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

Labels with_label(Labels labels, const char* name, std::string_view value) {
  labels.push_back({name, escape_invalid_utf8(value)});
  return labels;
}

class Families {
 public:
  void counter(const char* name, const char* help, const Labels& labels, auto total) {
    add(name, help, MetricType::Counter, labels).counter.value = Period::number(total);
  }

  void gauge(const char* name, const char* help, const Labels& labels, double value) {
    add(name, help, MetricType::Gauge, labels).gauge.value = value;
  }

  void histogram(const char* name, const char* help, const Labels& labels, const Distribution& seen) {
    ClientMetric::Histogram& histogram = add(name, help, MetricType::Histogram, labels).histogram;
    histogram.sample_sum = seen.sum;
    for (std::size_t at = 0; at < seen.counts.size(); ++at) {
      const double bound = at < seen.bounds.size() ? seen.bounds[at] : std::numeric_limits<double>::infinity();
      histogram.bucket.push_back({histogram.sample_count += seen.counts[at], bound});
    }
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  ClientMetric& add(const char* name, const char* help, MetricType type, const Labels& labels) {
    const auto [place, is_new] = places_.try_emplace(name, families_.size());
    if (is_new) families_.push_back({std::string("millrace_") + name, help, type, {}});
    ClientMetric& metric = families_[place->second].metric.emplace_back();
    metric.label = labels;
    return metric;
  }

  std::map<std::string_view, std::size_t> places_;
  std::vector<prometheus::MetricFamily> families_;
};

double unix_seconds(std::optional<Timestamp> time) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (!time || time == Timestamp::max()) return time ? kInfinity : -kInfinity;
  return std::chrono::duration<double>(time->time_since_epoch()).count();
}

void add_subtask(Families& out, const Labels& labels, const SubtaskMetrics& subtask) {
  out.counter("records_in_total", "Records taken in.", labels, subtask.records_in);
  out.counter("records_out_total", "Records emitted.", labels, subtask.records_out);
  out.counter("records_malformed_total", "Malformed records skipped or diverted.", labels, subtask.malformed);
  out.counter("records_late_total", "Late records dropped or diverted.", labels, subtask.late);
  out.counter("records_unmatched_total", "Records of a join that found no partner.", labels, subtask.unmatched);
  out.counter("sent_bytes_total", "Bytes of batches for other ranks.", labels, subtask.bytes_sent);
  out.counter("busy_seconds_total", "Time in this operator.", labels, subtask.busy);
  out.counter("idle_seconds_total", "Time that its chain waited for input.", labels, subtask.idle);
  out.counter("held_back_seconds_total", "Time that its chain waited for room.", labels, subtask.held_back);
  out.gauge("queue_fill_ratio", "How full its fullest input is.", labels, subtask.queue_fill);
  out.gauge("state_keys", "Keys that have state.", labels, Period::number(subtask.keys));
  out.gauge("state_bytes", "Estimated memory of keyed state.", labels, Period::number(subtask.state_bytes));
  if (subtask.watermark)
    out.gauge("watermark_seconds", "Event time, since 1970.", labels, unix_seconds(subtask.watermark));
  if (subtask.lag) out.gauge("kafka_lag_records", "Offsets not yet read.", labels, Period::number(*subtask.lag));
  if (!subtask.trouble.empty())
    out.gauge("trouble_info", "Why it cannot work for now.", with_label(labels, "cause", subtask.trouble), 1);
  for (const auto& [name, count] : subtask.counters)
    out.counter("user_total", "A function's own counter.", with_label(labels, "name", name), count);
  for (const auto& [name, value] : subtask.gauges)
    out.gauge("user_value", "A function's own gauge.", with_label(labels, "name", name), value);
  for (const auto& [name, seen] : subtask.histograms)
    out.histogram("user_distribution", "A function's own histogram.", with_label(labels, "name", name), seen);
}

void add_checkpoints(Families& out, const Labels& labels, const CheckpointMetrics& checkpoints) {
  out.counter("restarts_total", "Restarts after a failure.", labels, static_cast<std::uint64_t>(checkpoints.restarts));
  out.counter("checkpoints_total", "Checkpoints completed.", labels, checkpoints.completed);
  if (checkpoints.completed == 0) return;
  out.gauge("checkpoint_age_seconds", "Time since the latest began.", labels, Period::number(checkpoints.age));
  out.gauge("checkpoint_duration_seconds", "How long the latest took.", labels, Period::number(checkpoints.duration));
  out.gauge("checkpoint_bytes", "The size of the latest.", labels, Period::number(checkpoints.bytes));
}

}  // namespace

std::string as_prometheus(const JobResult& job) {
  Families out;
  const Labels of_job = with_label({}, "job_name", job.name);  // Prometheus sets `job` itself.
  out.gauge("job_info", "The job's status and error.",
            with_label(with_label(of_job, "status", status_in_words(job)), "error", job.error), 1);
  if (job.progress) out.gauge("progress_ratio", "The share of the input that has been read.", of_job, *job.progress);
  add_checkpoints(out, of_job, job.checkpoints);
  for (std::size_t index = 0; const OperatorMetrics& metrics : job.operators) {
    // Two operators may have one name.
    const Labels of_operator =
        with_label(with_label(of_job, "operator", metrics.name), "place", std::to_string(index++));
    for (int number = 1; const SubtaskMetrics& subtask : metrics.subtasks)
      add_subtask(out, with_label(of_operator, "subtask", std::to_string(number++)), subtask);
    if (const std::optional<SlowestInput>& slowest = metrics.slowest_input; slowest && metrics.waits_for_watermark) {
      out.gauge(
          "slowest_input_watermark_seconds", "The watermark of the input that holds time back.",
          with_label(with_label(of_operator, "source", job.operators[slowest->source].name), "part", slowest->part),
          unix_seconds(slowest->watermark));
    }
  }
  return out.text();
}

}  // namespace millrace::detail
