#pragma once

#include <millrace/engine/metrics/job_result.hpp>

#include <deque>

namespace millrace::detail {

/// One point of the page's charts.
struct Moment {
  double seconds = 0;
  double read_per_second = 0;
  std::optional<std::int64_t> watermark{};          ///< The least that an operator is waiting on.
  std::optional<std::uint64_t> checkpoint_bytes{};  ///< If one has been completed since the point before.
};
MILLRACE_RECORD(Moment, seconds, read_per_second, watermark, checkpoint_bytes)

Moment moment_of(const JobResult& job, const JobResult& earlier);

/// As JobStatus, or "failing" while a job with an error winds down or waits to restart.
std::string_view status_in_words(const JobResult& job);

/// What the page draws. Its rates are those since `earlier`.
std::string as_json(const JobResult& job, const JobResult& earlier, const std::deque<Moment>& history);

}  // namespace millrace::detail
