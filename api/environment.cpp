#include <millrace/api/environment.hpp>

#include <millrace/engine/runtime/execution.hpp>

namespace millrace {

Environment::Environment()
    : graph_(std::make_shared<detail::Graph>()),
      parallelism_(std::min(detail::available_cores(), detail::kKeyGroups)) {}

Environment::Environment(detail::Supervisor& supervisor) : Environment() {
  supervisor_ = &supervisor;
  settings_.stopped_by_signals = true;
}

Environment::~Environment() {
  if (graph_ && !graph_->nodes.empty() && !compiled_ && std::uncaught_exceptions() == 0) {
    Logger(settings_.log_level).warning("a job was described but never run. Call execute().");
  }
}

Environment& Environment::set_parallelism(int parallelism) {
  detail::check_parallelism(parallelism);
  parallelism_ = parallelism;
  return *this;
}

Environment& Environment::set_tuning(const Tuning& tuning) {
  if (tuning.batch_records == 0 || tuning.turn_records == 0 || tuning.queue_batches == 0 ||
      tuning.exchange_bytes == 0) {
    throw Error("set_tuning() needs every limit to be 1 or more.");
  }
  settings_.tuning = tuning;
  return *this;
}

Environment& Environment::set_log_level(LogLevel level) {
  settings_.log_level = level;
  return *this;
}

Environment& Environment::set_state_limit(std::size_t bytes) {
  settings_.state_limit = bytes;
  return *this;
}

Environment& Environment::set_clock(std::shared_ptr<ManualClock> clock) {
  settings_.clock = std::move(clock);
  return *this;
}

DataStream<std::string> Environment::read_lines(const Files& files, const ReadOptions& options) {
  return read_text("read_lines", files.make_input(), Lines{}, options);
}

std::string Environment::explain() const {
  compiled_ = true;
  return detail::explain(detail::compile(*graph_, parallelism_));
}

JobResult Environment::execute(std::string name) {
  JobResult result = start(std::move(name), true).wait();
  if (supervisor_ != nullptr) supervisor_->ended(result);
  return result;
}

Job Environment::execute_async(std::string name) { return start(std::move(name), false); }

detail::Plan Environment::take_plan() {
  compiled_ = true;
  detail::Plan plan = detail::compile(*graph_, parallelism_);
  *graph_ = {.executed = true};  // The user's streams may outlive the job, and must not keep its files open.
  graph_ = std::make_shared<detail::Graph>();
  compiled_ = false;
  return plan;
}

Job Environment::start(std::string name, bool caller_waits) {
  if (supervisor_ != nullptr) supervisor_->before_start();
  if (caller_waits && std::ranges::any_of(graph_->nodes, &detail::Node::needs_reader)) {
    throw Error("execute() would wait for ever for someone to read what pull() holds. Call execute_async().");
  }
  detail::Plan plan = take_plan();
  settings_.name = std::move(name);
  auto execution = std::make_shared<detail::Execution>(std::move(plan), settings_);
  if (supervisor_ != nullptr) supervisor_->started(execution);
  return Job(std::move(execution));
}

}  // namespace millrace
