#pragma once

#include <millrace/engine/metrics/stalls.hpp>

#include <deque>
#include <span>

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

/// What the server knows of a job from having followed it.
struct JobHistory {
  Timestamp started;
  const JobResult& earlier;  ///< Rates are measured from this.
  const std::deque<Moment>& moments;
  std::span<const Stall> stalls;
};

/// What the page draws.
std::string as_json(const JobResult& job, const JobHistory& history);

}  // namespace millrace::detail
