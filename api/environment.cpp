#include <millrace/api/environment.hpp>

#include <millrace/engine/base/cores.hpp>
#include <millrace/engine/cluster/cluster.hpp>
#include <millrace/engine/io/fork.hpp>
#include <millrace/engine/job/execution.hpp>
#include <millrace/engine/metrics/job_monitor.hpp>

namespace millrace {

Environment::Environment()
    : graph_(std::make_shared<detail::Graph>()),
      parallelism_(std::min(detail::available_cores(), detail::kKeyGroups)) {}

Environment::Environment(detail::Supervisor& supervisor, detail::Cluster* cluster) : Environment() {
  supervisor_ = &supervisor;
  if (cluster == nullptr) return;
  settings_.cluster = cluster;
  settings_.placement = {cluster->rank(), cluster->ranks()};
  parallelism_ = std::clamp(detail::kKeyGroups / ranks(), 1, cluster->cores_for_each());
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

Environment& Environment::set_checkpoint_dir(const Path& folder) {
  settings_.checkpoints.folder = folder.string();
  return *this;
}

Environment& Environment::set_checkpoint_interval(Duration interval) {
  detail::checked_span(interval, 1, "the checkpoint interval");
  settings_.checkpoints.interval = std::min<Duration>(interval, std::chrono::years(100));
  return *this;
}

Environment& Environment::restore_from(const Path& checkpoint) {
  settings_.checkpoints.restore_from = checkpoint.string();
  return *this;
}

Environment& Environment::discard_state(std::string uid) {
  std::vector<std::string>& discarded = settings_.checkpoints.discarded;
  if (!std::ranges::contains(discarded, uid)) discarded.push_back(std::move(uid));
  return *this;
}

Environment& Environment::reset_watermark() {
  settings_.checkpoints.reset_watermark = true;
  return *this;
}

Environment& Environment::set_restarts(const Restarts& restarts) {
  if (restarts.limit < 0 || restarts.first_delay < Duration(0) || restarts.longest_delay < Duration(0) ||
      restarts.longest_delay > std::chrono::years(100))
    throw Error("set_restarts() needs a limit of 0 or more, and delays from 0 to 100 years.");
  settings_.checkpoints.restarts = restarts;
  return *this;
}

Environment& Environment::set_file_system(std::shared_ptr<FileSystem> files) {
  settings_.files = files ? std::move(files) : FileSystem::local();
  return *this;
}

DataStream<std::string> Environment::read_lines(const Files& files, const ReadOptions& options) {
  return read_text("read_lines", files, Lines{}, options);
}

std::string Environment::explain(PlanFormat format) const {
  compiled_ = true;
  const detail::Plan plan = detail::compile(*graph_, parallelism_, ranks());
  return format == PlanFormat::text ? detail::explain(plan) : detail::explain_as_graphviz(plan);
}

JobResult Environment::execute(std::string name) {
  JobResult result = start(std::move(name), true).wait();
  if (supervisor_ != nullptr) supervisor_->ended(result);
  return result;
}

Job Environment::execute_async(std::string name) { return start(std::move(name), false); }

std::unique_ptr<detail::Execution> Environment::launch(bool on_callers_thread) {
  using Threads = detail::Execution::Threads;
  compiled_ = true;
  detail::Plan plan = detail::compile(*graph_, parallelism_, ranks());
  // The user's streams may outlive the job, and must not keep its files open.
  detail::Graph graph = std::exchange(*graph_, {.executed = true});
  graph_ = std::make_shared<detail::Graph>();
  compiled_ = false;
  detail::JobSettings settings = settings_;
  if (supervisor_ != nullptr) supervisor_->adjust(settings);
  return std::make_unique<detail::Execution>(std::move(graph), std::move(plan), parallelism_, std::move(settings),
                                             on_callers_thread ? Threads::callers : Threads::own);
}

Job Environment::start(std::string name, bool caller_waits) {
  if (supervisor_ != nullptr) supervisor_->before_start();
  settings_.name = std::move(name);
  if (settings_.monitor) settings_.monitor->announce(settings_.name);
  std::shared_ptr<detail::Execution> execution;
  try {
    const auto needs_reader = [](const detail::Node& node) { return node.sink.needs_reader; };
    if (caller_waits && std::ranges::any_of(graph_->nodes, needs_reader))
      throw Error("execute() would wait for ever for someone to read what pull() holds. Call execute_async().");
    execution = detail::owned_by_this_process(launch(false));
  } catch (const std::exception& error) {
    if (settings_.monitor) settings_.monitor->refuse(error.what());
    throw;
  }
  if (supervisor_ != nullptr) supervisor_->started(execution);
  return Job(std::move(execution));
}

}  // namespace millrace
