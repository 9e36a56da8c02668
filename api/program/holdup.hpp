#pragma once

#include <millrace/engine/metrics/job_result.hpp>

#include <span>
#include <string>

namespace millrace::detail {

/// What a job that was asked to end has waited for between two readings of its metrics, in words that follow "waits
/// for".
std::string describe_holdup(const JobResult& earlier, const JobResult& now, std::span<const std::string> open_sources);

}  // namespace millrace::detail
