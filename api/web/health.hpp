#pragma once

#include <millrace/api/web/http_server.hpp>
#include <millrace/engine/metrics/stalls.hpp>

#include <span>

namespace millrace::detail {

/// As JobStatus, but that a job which has not ended may also be "starting", "degraded", "restarting" or "failing".
std::string_view status_in_words(const JobResult& job);

/// The bottleneck, if the job runs and none of its subtasks has begun a batch since the `earlier` metrics.
const OperatorMetrics* stuck_operator(const JobResult& job, const JobResult& earlier);

/// The status, and then a line for each thing that is wrong.
Reply health_of(const JobResult& job, const JobResult& earlier, std::span<const Stall> stalls);

}  // namespace millrace::detail
