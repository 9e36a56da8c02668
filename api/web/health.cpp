#include <millrace/api/web/health.hpp>

#include <millrace/engine/base/utf8.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace millrace::detail {

std::string_view status_in_words(const JobResult& job) {
  constexpr std::array kWords{"running", "finished", "stopped", "cut short", "cancelled", "failed"};
  if (job.status == JobStatus::running) {
    if (job.operators.empty()) return "starting";
    if (!job.error.empty()) return job.restarts_in ? "restarting" : "failing";
    if (std::ranges::any_of(job.operators, [](const auto& each) { return !each.trouble().empty(); })) return "degraded";
  }
  return kWords.at(static_cast<std::size_t>(job.status));
}

const OperatorMetrics* stuck_operator(const JobResult& job, const JobResult& earlier) {
  const OperatorMetrics* const busiest = job.bottleneck(earlier);
  if (busiest == nullptr || earlier.operators.empty() || !job.error.empty()) return nullptr;
  const OperatorMetrics& before = earlier.operators[static_cast<std::size_t>(busiest - job.operators.data())];
  const bool has_moved = busiest->inputs.empty() ? busiest->records_out() > before.records_out()
                                                 : busiest->records_in() > before.records_in();
  return has_moved ? nullptr : busiest;
}

Reply health_of(const JobResult& job, const JobResult& earlier, std::span<const Stall> stalls) {
  const std::string_view status = status_in_words(job);
  std::string text = fmt::format("{}\n", status);
  if (!job.error.empty()) text += job.error + '\n';
  for (const OperatorMetrics& metrics : job.operators) {
    if (const std::string trouble = metrics.trouble(); !trouble.empty())
      text += fmt::format("operator \"{}\": {}\n", metrics.name, trouble);
  }
  if (const OperatorMetrics* const stuck = stuck_operator(job, earlier))
    text += fmt::format("operator \"{}\" has been on one batch for seconds: its calls are slow, or one is stuck.\n",
                        stuck->name);
  for (const Stall& stall : stalls) text += describe(stall, job) + '\n';
  const bool is_well = status == "running" || status == "finished" || status == "stopped";
  return {.status = is_well ? 200U : 503U, .body = escape_invalid_utf8(text)};
}

}  // namespace millrace::detail
