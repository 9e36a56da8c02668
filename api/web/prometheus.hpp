#pragma once

#include <millrace/engine/metrics/job_result.hpp>

namespace millrace::detail {

inline constexpr std::string_view kPrometheusText = "text/plain; version=0.0.4; charset=utf-8";

/// Names that users chose are the values of labels, so they may be any text.
std::string as_prometheus(const JobResult& job);

}  // namespace millrace::detail
