#include <millrace/engine/metrics/job_result.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/metrics/period.hpp>

#include <fmt/format.h>

#include <algorithm>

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
std::uint64_t OperatorMetrics::keys() const { return total(*this, &SubtaskMetrics::keys); }
std::uint64_t OperatorMetrics::state_bytes() const { return total(*this, &SubtaskMetrics::state_bytes); }

std::uint64_t OperatorMetrics::counter(const std::string& counter_name) const {
  std::uint64_t sum = 0;
  for (const SubtaskMetrics& subtask : subtasks) {
    if (subtask.counters.contains(counter_name)) sum += subtask.counters.at(counter_name);
  }
  return sum;
}

std::string OperatorMetrics::trouble() const {
  const auto troubled = std::ranges::find_if(subtasks, [](const auto& subtask) { return !subtask.trouble.empty(); });
  return troubled == subtasks.end() ? std::string() : troubled->trouble;
}

const OperatorMetrics& JobResult::at(std::string_view operator_name) const {
  std::vector<std::string_view> names;
  for (const OperatorMetrics& metrics : operators) {
    if (metrics.name == operator_name) return metrics;
    names.emplace_back(metrics.name);
  }
  throw Error("the job has no operator \"{}\". It has: {}.", operator_name, fmt::join(names, ", "));
}

const OperatorMetrics* JobResult::bottleneck() const { return bottleneck({}); }

const OperatorMetrics* JobResult::bottleneck(const JobResult& earlier) const {
  constexpr double kLoaded = 0.6;
  const detail::Period period(earlier, *this);
  const OperatorMetrics* busiest = nullptr;
  double most_busy = 0;
  double load = 0;
  std::map<std::size_t, double> by_worker;  // A worker runs one subtask of every operator.
  for (std::size_t index = 0; index < operators.size(); ++index) {
    for (std::size_t subtask = 0; subtask < operators[index].subtasks.size(); ++subtask) {
      const double busy = period.share(index, subtask, &SubtaskMetrics::busy);
      load = std::max({load, by_worker[subtask] += busy, period.share(index, subtask, &SubtaskMetrics::held_back)});
      if (busy > most_busy) std::tie(busiest, most_busy) = std::pair(&operators[index], busy);
    }
  }
  // An input that is held back only to stay level with a quiet one leaves every operator at rest.
  return load >= kLoaded && most_busy >= kLoaded / 20 ? busiest : nullptr;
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
    std::map<std::string, std::uint64_t> counters;
    for (const SubtaskMetrics& subtask : metrics.subtasks) {
      for (const auto& [label, count] : subtask.counters) counters[label] += count;
    }
    for (const auto& [label, count] : counters) text += fmt::format(kRow, "  " + label, count, "");
    if (metrics.subtasks.size() == 1) continue;
    int number = 0;
    for (const SubtaskMetrics& subtask : metrics.subtasks) {
      text += fmt::format(kRow, fmt::format("  subtask {}", ++number), subtask.records_in, subtask.records_out);
    }
  }
  return text;
}

}  // namespace millrace
