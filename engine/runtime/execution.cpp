#include <millrace/engine/runtime/execution.hpp>

#include <millrace/engine/core/error.hpp>
#include <millrace/engine/graph/plan_time.hpp>

#include <system_error>

namespace millrace::detail {

Execution::Execution(Plan plan, JobSettings settings, Threads threads)
    : plan_(std::move(plan)), control_(std::move(settings)), threads_(threads) {
  prepare_nodes();
  require_late_policies(plan_);
  for (const Step& step : plan_.steps) counters_.emplace_back(static_cast<std::size_t>(step.parallelism));
  deployment_.emplace(plan_, control_, workers_, counters_);
  control_.logger().debug("job \"{}\" starts on {} workers", control_.settings().name, workers_.size());
  if (threads == Threads::own) start_workers();
}

Execution::~Execution() {
  control_.cancel();
  if (threads_ == Threads::callers) run_until_idle();
  join();
}

void Execution::run_until_idle() {
  while (deployment_ && std::ranges::count_if(workers_, &Worker::step_each_task) > 0) {
  }
}

void Execution::prepare_nodes() const {
  for (const Step& step : plan_.steps) {
    try {
      if (step.node.prepare) step.node.prepare();
    } catch (const std::exception& error) {
      std::throw_with_nested(Error("operator \"{}\": {}", step.node.name, error.what()));
    }
  }
}

void Execution::start_workers() {
  for (Worker& worker : workers_) {
    try {
      worker.start();
    } catch (const std::system_error& error) {
      control_.fail(std::make_exception_ptr(Error("cannot start a thread: {}. Lower the parallelism.", error.what())));
      worker.serve();  // Its subtasks see the failure and end at once.
    }
  }
}

std::exception_ptr Execution::join() {
  std::exception_ptr error = control_.wait();
  const std::lock_guard lock(join_mutex_);
  for (Worker& worker : workers_) worker.join();
  deployment_.reset();
  const std::lock_guard nodes_lock(nodes_mutex_);
  for (Step& step : plan_.steps) step.node.release_functions();
  return error;
}

JobResult Execution::wait() {
  if (Worker::current_job() == &control_) {
    throw Error("wait() was called from one of the job's own functions, and would never return. Call it elsewhere.");
  }
  awaited_ = true;
  if (const std::exception_ptr error = join()) std::rethrow_exception(error);
  return metrics();
}

std::optional<double> Execution::progress() const {
  const std::lock_guard lock(nodes_mutex_);
  std::optional<double> slowest;
  for (const Step& step : plan_.steps) {
    if (!step.links.empty()) continue;
    const InputProgress input = step.node.progress ? step.node.progress() : InputProgress{};
    if (input.total == 0) return std::nullopt;
    slowest = std::min(slowest.value_or(1), static_cast<double>(input.done) / static_cast<double>(input.total));
  }
  return slowest;
}

JobResult Execution::metrics() const {
  JobResult result{control_.settings().name, control_.status(), control_.elapsed(), {}, 0, progress()};
  for (NodeId id = 0; id < plan_.steps.size(); ++id) {
    const Node& node = plan_.steps[id].node;
    if (node.is_helper) continue;
    OperatorMetrics& metrics = result.operators.emplace_back(OperatorMetrics{node.name, node.kind, {}});
    for (const Counters& counters : counters_[id]) {
      metrics.subtasks.push_back({counters.records_in.get(), node.is_sink ? 0 : counters.records_out.get(),
                                  counters.malformed.get(), counters.late.get(), counters.unmatched.get()});
    }
    if (plan_.steps[id].links.empty()) result.records_read += metrics.records_out();
  }
  return result;
}

}  // namespace millrace::detail
