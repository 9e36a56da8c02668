#include <millrace/engine/job/execution.hpp>

#include <millrace/engine/core/pages.hpp>
#include <millrace/engine/core/scope_exit.hpp>
#include <millrace/engine/graph/plan_time.hpp>
#include <millrace/engine/job/checkpointer.hpp>
#include <millrace/engine/job/deployment.hpp>
#include <millrace/engine/job/restart_budget.hpp>
#include <millrace/engine/metrics/job_monitor.hpp>
#include <millrace/engine/metrics/report.hpp>

#include <algorithm>

namespace millrace::detail {

Execution::Execution(Graph graph, Plan plan, int parallelism, JobSettings settings, Threads threads)
    : graph_(std::move(graph)),
      control_(std::move(settings)),
      threads_(threads),
      counted_(std::make_unique<CountedPlan>(std::move(plan))),
      parallelism_(parallelism) {
  const CheckpointOptions& options = control_.settings().checkpoints;
  if (options.enabled() && threads == Threads::callers)
    throw Error("a TestHarness takes no checkpoints. Use an Environment.");
  if (options.enabled() || options.restarts.limit > 0)
    checkpointer_ = std::make_unique<Checkpointer>(graph_, counted_->plan, control_);
  const auto is_single_use = [](const Node& node) { return node.make_operator.is_single_use(); };
  while (!deployment_) {
    try {
      launch();
    } catch (...) {
      if (!checkpointer_ || std::ranges::any_of(graph_.nodes, is_single_use) ||
          !checkpointer_->reconsider(std::current_exception()))
        throw;
      control_.begin_again({});
    }
  }
  if (checkpointer_) supervisor_ = std::thread([this] { supervise(); });
  if (const auto& monitor = control_.settings().monitor) monitor->follow(this, [this] { return metrics(); });
}

Execution::~Execution() {
  control_.cancel();
  if (threads_ == Threads::callers) run_until_idle();
  join();
  if (const auto& monitor = control_.settings().monitor) monitor->forget(this);
}

void Execution::run_until_idle() {
  if (deployment_) deployment_->run_until_idle();
}

/// Leaves no deployment if it throws.
void Execution::launch() {
  if (checkpointer_) checkpointer_->recover();
  prepare_nodes();
  deployment_ = std::make_unique<Deployment>(*counted_, control_, nullptr);
  if (threads_ == Threads::own) deployment_->start();
  if (!checkpointer_) return;
  try {
    checkpointer_->release();
  } catch (...) {
    control_.fail(std::current_exception());
  }
  if (control_.cues().phase == Cues::Phase::running) return;
  tear_down();
  const std::exception_ptr error = control_.error();
  std::rethrow_exception(error ? error : std::make_exception_ptr(Error("the job was cancelled as it started again.")));
}

void Execution::prepare_nodes() const {
  const Recovery* const recovery = control_.cues().recovery;
  const std::lock_guard lock(plan_mutex_);
  for (const Step& step : counted_->plan.steps) {
    if (!step.node.prepare || (recovery != nullptr && recovery->is_spent(step))) continue;
    try {
      step.node.prepare(recovery != nullptr && recovery->has_state(step.id));
    } catch (const std::exception& error) {
      std::throw_with_nested(Error("operator \"{}\": {}", step.node.name, error.what()));
    }
  }
  require_late_policies(counted_->plan);
}

void Execution::supervise() {
  RestartBudget budget(control_.settings().checkpoints.restarts);
  std::unique_lock<std::mutex> lock;
  for (bool runs = true; runs;) {
    lock = {};
    const Clock::time_point start = Clock::now();
    lock = checkpoint_until_end();
    tear_down();
    runs = restart(budget, Clock::now() - start);
  }
  control_.publish();
  checkpointer_->conclude();
  release_functions();
  control_.settle();
}

std::unique_lock<std::mutex> Execution::checkpoint_until_end() {
  const Clock::duration interval = control_.settings().checkpoints.interval;
  for (Clock::time_point due = Clock::now() + interval;;) {
    control_.await(&Tally::finished, due);
    std::unique_lock lock(operation_mutex_);
    const Clock::time_point start = Clock::now();
    if (control_.await(&Tally::finished, start) && checkpointer_->take_last()) {
      control_.cues().phase = Cues::Phase::closing;
      control_.wake_workers();
      return lock;
    }
    if (control_.halted()) return lock;
    if (start < due) continue;
    checkpointer_->take();
    // Checkpoints that take longer than the interval must leave time for work.
    const Clock::time_point end = Clock::now();
    due = std::max(start + interval, end + std::min(interval, end - start));
  }
}

bool Execution::restart(RestartBudget& budget, Clock::duration ran_for) {
  for (std::exception_ptr error = control_.error(); error; error = control_.error()) {
    const auto delay = budget.note_failure(error, std::exchange(ran_for, {}));
    if (delay)
      control_.logger().warning("job \"{}\" starts again in {} ms, after this failure: {}", control_.settings().name,
                                delay->count(), message_of(error));
    if (!delay || !control_.begin_again(*delay)) {
      control_.replace_error(delay ? error : budget.first_cause());
      return false;
    }
    try {
      launch();
      return true;
    } catch (...) {
      control_.fail(std::current_exception());
    }
  }
  return false;
}

void Execution::checkpoint(const std::string& path) {
  refuse_own_thread("checkpoint()");
  if (control_.settings().checkpoints.folder.empty())
    throw Error("checkpoint() needs a job that takes checkpoints. Call set_checkpoint_dir() before it starts.");
  const std::lock_guard lock(operation_mutex_);
  if (!deployment_ || checkpointer_->had_finished() || control_.halted() || !checkpointer_->take())
    throw Error("the job ended before it could take the checkpoint. Its wait() says how.");
  if (!path.empty()) checkpointer_->keep_latest(path);
}

bool Execution::rescale(int parallelism) {
  refuse_own_thread("rescale()");
  check_parallelism(parallelism);
  const std::lock_guard lock(operation_mutex_);
  if (!deployment_ || (checkpointer_ && checkpointer_->had_finished())) return false;
  if (parallelism == parallelism_) return control_.status() == JobStatus::running;
  auto next = std::make_unique<CountedPlan>(compile(graph_, parallelism));
  control_.await_all(&Tally::opened);
  deployment_->require_movable(next->plan);
  {
    // A virtual machine can take many times longer to find fresh memory than it takes to move the state there. So that
    // is done while the job still runs, and the kernel gets the pages back just before they are asked for.
    const Pages warmed(deployment_->bytes_to_move(), true);
    warmed.touch();
    if (!control_.suspend()) return false;
    control_.await_all(&Tally::left);
    deployment_->join();
  }
  try {
    if (!control_.halted()) {
      redeploy(std::move(next), parallelism);
      return !control_.halted();
    }
  } catch (const Halted&) {  // NOLINT(bugprone-empty-catch): the job knows why
  } catch (...) {
    control_.fail(std::current_exception());
  }
  deployment_->close();
  if (!checkpointer_) {
    control_.publish();
    control_.settle();
  }
  return false;
}

void Execution::redeploy(std::unique_ptr<CountedPlan> next, int parallelism) {
  const std::shared_ptr<Draft> handover = deployment_->hand_over(next->plan);
  Recovery recovery(*handover);
  control_.cues().recovery = &recovery;
  const ScopeExit finally([this] { control_.cues().recovery = nullptr; });
  next->carry_on_from(*counted_);
  // The earlier instances stay until their heirs have moved the state out of them.
  const auto earlier = std::exchange(deployment_, std::make_unique<Deployment>(*next, control_, deployment_.get()));
  {
    const std::lock_guard lock(plan_mutex_);
    counted_.swap(next);
    parallelism_ = parallelism;
  }
  deployment_->start();
  control_.await_all(&Tally::opened);
}

void Execution::tear_down() {
  if (!deployment_) return;
  control_.await_all(&Tally::left);
  deployment_->join();
  control_.set_crew({}, 0);
  deployment_.reset();
}

void Execution::release_functions() {
  const std::lock_guard lock(plan_mutex_);
  for (Step& step : counted_->plan.steps) step.node.release_functions();
  for (Node& node : graph_.nodes) node.release_functions();
}

std::exception_ptr Execution::join() {
  std::exception_ptr error = control_.wait();
  std::call_once(joined_, [this] {
    if (supervisor_.joinable()) supervisor_.join();
    const std::lock_guard lock(operation_mutex_);
    tear_down();
    release_functions();
  });
  return error;
}

void Execution::refuse_own_thread(const char* call) const {
  if (Worker::current_job() == &control_)
    throw Error("{} was called from one of the job's own functions, and would never return. Call it elsewhere.", call);
}

JobResult Execution::wait() {
  refuse_own_thread("wait()");
  awaited_ = true;
  if (const std::exception_ptr error = join()) std::rethrow_exception(error);
  return metrics();
}

JobResult Execution::metrics() const {
  JobResult result{control_.settings().name, control_.status(), control_.elapsed(), {}};
  if (const std::exception_ptr error = control_.error()) result.error = message_of(error);
  if (checkpointer_) result.checkpoints = checkpointer_->metrics();
  const std::lock_guard lock(plan_mutex_);
  result.parallelism = parallelism_;
  report(counted_->plan, counted_->read(), result);
  return result;
}

}  // namespace millrace::detail
