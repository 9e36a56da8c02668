#include <millrace/engine/metrics/job_result.hpp>

#include <millrace/engine/core/error.hpp>

#include <fmt/format.h>

namespace millrace {
namespace {

std::uint64_t total(const OperatorMetrics& metrics, std::uint64_t SubtaskMetrics::* counter) {
  std::uint64_t sum = 0;
  for (const SubtaskMetrics& subtask : metrics.subtasks) sum += subtask.*counter;
  return sum;
}

}  // namespace

std::uint64_t OperatorMetrics::records_in() const { return total(*this, &SubtaskMetrics::records_in); }
std::uint64_t OperatorMetrics::records_out() const { return total(*this, &SubtaskMetrics::records_out); }
std::uint64_t OperatorMetrics::malformed() const { return total(*this, &SubtaskMetrics::malformed); }
std::uint64_t OperatorMetrics::late() const { return total(*this, &SubtaskMetrics::late); }
std::uint64_t OperatorMetrics::unmatched() const { return total(*this, &SubtaskMetrics::unmatched); }

const OperatorMetrics& JobResult::at(std::string_view operator_name) const {
  std::vector<std::string_view> names;
  for (const OperatorMetrics& metrics : operators) {
    if (metrics.name == operator_name) return metrics;
    names.emplace_back(metrics.name);
  }
  throw Error("the job has no operator \"{}\". It has: {}.", operator_name, fmt::join(names, ", "));
}

std::string JobResult::summary() const {
  constexpr std::string_view kRow = "{:<28} {:>14} {:>14}\n";
  std::string text = fmt::format(kRow, "operator", "records in", "records out");
  for (const OperatorMetrics& metrics : operators) {
    text += fmt::format(kRow, metrics.name, metrics.records_in(), metrics.records_out());
    for (const auto& [label, count] : {std::pair("  malformed", metrics.malformed()),
                                       {"  late", metrics.late()},
                                       {"  unmatched", metrics.unmatched()}}) {
      if (count > 0) text += fmt::format(kRow, label, count, "");
    }
    if (metrics.subtasks.size() == 1) continue;
    int number = 0;
    for (const SubtaskMetrics& subtask : metrics.subtasks) {
      text += fmt::format(kRow, fmt::format("  subtask {}", ++number), subtask.records_in, subtask.records_out);
    }
  }
  return text;
}

}  // namespace millrace
