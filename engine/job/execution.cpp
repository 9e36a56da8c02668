#include <millrace/engine/job/execution.hpp>

#include <millrace/engine/base/pages.hpp>
#include <millrace/engine/base/scope_exit.hpp>
#include <millrace/engine/graph/plan_time.hpp>
#include <millrace/engine/job/agreement.hpp>
#include <millrace/engine/job/checkpoint_coordinator.hpp>
#include <millrace/engine/job/checkpoint_storage.hpp>
#include <millrace/engine/job/deployment.hpp>
#include <millrace/engine/job/follower.hpp>
#include <millrace/engine/job/leader.hpp>
#include <millrace/engine/job/restart_budget.hpp>
#include <millrace/engine/job/stall_logger.hpp>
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
  if (control_.settings().cluster != nullptr) join_ranks();
  try {
    if (!follower_) start();
  } catch (...) {
    if (!leader_) throw;
    control_.fail(std::current_exception());
    leader_->conclude({});
    throw;
  }
  if (coordinator_ || network_) supervisor_ = std::thread([this] { follower_ ? follow() : supervise(); });
  if (threads_ == Threads::own && !follower_ && std::ranges::any_of(counted_->plan.steps, waits_for_watermark))
    stall_logger_ = std::make_unique<StallLogger>(control_, [this] { return metrics(); });
  if (const auto& monitor = control_.settings().monitor) monitor->follow(this, [this] { return metrics(); });
}

void Execution::join_ranks() {
  Cluster& cluster = *control_.settings().cluster;
  agree_on_job(cluster, counted_->plan, control_.settings());
  network_ = std::make_unique<Network>(cluster, [this](std::exception_ptr error) { control_.fail(std::move(error)); });
  if (cluster.rank() == 0) {
    leader_ = std::make_unique<Leader>(control_, *network_, *counted_);
  } else {
    follower_ = std::make_unique<Follower>(control_, *network_, *counted_, graph_);
  }
}

void Execution::start() {
  const CheckpointOptions& options = control_.settings().checkpoints;
  if (options.enabled() && threads_ == Threads::callers)
    throw Error("a TestHarness takes no checkpoints. Use an Environment.");
  if (options.enabled() || options.restarts.limit > 0)
    storage_ = std::make_unique<CheckpointStorage>(graph_, counted_->plan, control_);
  const auto is_single_use = [](const Node& node) { return node.make_operator.is_single_use(); };
  while (!deployment_) {
    try {
      launch();
    } catch (...) {
      if (!storage_ || std::ranges::any_of(graph_.nodes, is_single_use) ||
          !storage_->reconsider(std::current_exception()))
        throw;
      control_.begin_again({});
    }
  }
}

Execution::~Execution() {
  const bool was_halted = control_.halted();
  control_.cancel();
  if (threads_ == Threads::callers) run_until_idle();
  join();
  if (threads_ == Threads::own && !awaited_) report_unawaited_end(was_halted);
  if (const auto& monitor = control_.settings().monitor) monitor->forget(this);
}

void Execution::report_unawaited_end(bool was_halted) const {
  const std::string& name = control_.settings().name;
  if (const std::exception_ptr error = control_.error()) {
    control_.logger().error("job \"{}\" has failed, and nothing called its wait(): {}", name, message_of(error));
  } else if (control_.status() == JobStatus::cancelled && !was_halted && std::uncaught_exceptions() == 0) {
    control_.logger().warning(
        "job \"{}\" is cancelled, with any records in flight, because its last Job handle has been destroyed. Call "
        "wait() or cancel() first.",
        name);
  }
}

void Execution::run_until_idle() {
  if (deployment_) deployment_->run_until_idle();
}

/// Leaves no deployment if it throws.
void Execution::launch() {
  if (!storage_ && !leader_) return deploy();
  control_.directives().phase = Directives::Phase::opening;
  if (storage_) storage_->recover();
  deploy();
  if (leader_) leader_->launch(storage_ ? storage_->resumption() : std::nullopt);
  control_.await_all(&Tally::opened);
  try {
    if (!control_.halted() && (!storage_ || secure_start())) return control_.set_phase(Directives::Phase::running);
  } catch (...) {
    control_.fail(std::current_exception());
  }
  tear_down();
  const std::exception_ptr error = control_.error();
  std::rethrow_exception(error ? error : std::make_exception_ptr(Error("the job was cancelled as it started.")));
}

/// Makes the state that the job starts from safe to fall back on. Returns false if the job has halted.
bool Execution::secure_start() {
  const bool needs_checkpoint = storage_->accept_recovery();
  control_.set_phase(Directives::Phase::holding);
  if (needs_checkpoint && !coordinator_->take(counted_->plan)) return false;
  storage_->note_running();
  return true;
}

void Execution::deploy() {
  prepare_nodes();
  if (!coordinator_ && !follower_ && threads_ == Threads::own) {
    if (const auto interval = checkpoint_interval(counted_->plan, control_.settings()))
      coordinator_ = std::make_unique<CheckpointCoordinator>(control_, storage_.get(), *interval);
  }
  deployment_ = std::make_unique<Deployment>(*counted_, control_, network_.get(), nullptr);
  if (threads_ == Threads::own) deployment_->start();
}

void Execution::prepare_nodes() const {
  const Recovery* const recovery = control_.directives().recovery;
  const int rank = control_.settings().placement.rank;
  const std::scoped_lock lock(preparing_mutex_);
  for (const Step& step : counted_->plan.steps) {
    const bool is_here = rank < (step.shares_input() ? 1 : step.parallelism);
    const bool is_spent = recovery != nullptr && recovery->is_spent(step);
    if ((!is_here || is_spent) && step.node.elsewhere) step.node.elsewhere();
    if (!is_here || !step.node.prepare) continue;
    try {
      if (is_spent) {
        recovery->require_same_input(step);
      } else {
        step.node.prepare(recovery != nullptr && recovery->has_state(step.id));
      }
    } catch (const std::exception& error) {
      std::throw_with_nested(Error("operator \"{}\": {}", step.node.name, error.what()));
    }
  }
  if (rank == 0) require_late_policies(counted_->plan);
}

void Execution::follow() {
  Ending ending = follower_->follow({[this] { deploy(); }, [this] { tear_down(); }});
  {
    const std::scoped_lock lock(plan_mutex_);
    leaders_figures_.emplace(std::move(ending.readings), std::move(ending.checkpoints));
  }
  control_.publish();
  release_functions();
  control_.settle();
}

void Execution::supervise() {
  const std::unique_lock<std::mutex> lock = coordinator_ ? checkpoint_and_restart() : std::unique_lock<std::mutex>();
  tear_down();
  control_.publish();
  if (storage_) storage_->conclude();
  if (leader_) leader_->conclude(storage_ ? storage_->metrics() : CheckpointMetrics{});
  release_functions();
  control_.settle();
}

std::unique_lock<std::mutex> Execution::checkpoint_and_restart() {
  for (RestartBudget budget(control_.settings().checkpoints.restarts);;) {
    const Clock::time_point start = Clock::now();
    std::unique_lock<std::mutex> lock = checkpoint_until_end();
    tear_down();
    if (!restart(budget, Clock::now() - start)) return lock;
  }
}

std::unique_lock<std::mutex> Execution::checkpoint_until_end() {
  const Clock::duration interval = coordinator_->interval();
  for (Clock::time_point due = Clock::now() + interval;;) {
    control_.await(&Tally::finished, due);
    std::unique_lock lock(operation_mutex_);
    const Clock::time_point start = Clock::now();
    if (control_.await(&Tally::finished, start) && coordinator_->take(counted_->plan, /*is_last=*/true)) {
      control_.set_phase(Directives::Phase::closing);
      return lock;
    }
    if (control_.halted()) return lock;
    if (start < due) continue;
    coordinator_->take(counted_->plan);
    // Checkpoints that take longer than the interval must leave time for work.
    const Clock::time_point end = Clock::now();
    due = std::max(start + interval, end + std::min(interval, end - start));
  }
}

bool Execution::restart(RestartBudget& budget, Clock::duration ran_for) {
  const ScopeExit finally([this] { show_restart(std::nullopt); });
  for (std::exception_ptr error = control_.error(); error; error = control_.error()) {
    const auto delay = budget.note_failure(error, std::exchange(ran_for, {}));
    if (delay) {
      control_.logger().warning("job \"{}\" starts again in {} ms, after this failure: {}", control_.settings().name,
                                delay->count(), message_of(error));
      show_restart(PendingRestart{error, Clock::now() + *delay});
    }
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

void Execution::show_restart(std::optional<PendingRestart> restart) {
  const std::scoped_lock lock(plan_mutex_);
  pending_restart_ = std::move(restart);
}

/// Every rank's host makes the same calls, and a follower's would come too soon: it waits for no checkpoint or result.
bool Execution::heeds_caller() const {
  return !home_.is_inherited() && (!follower_ || Worker::current_job() == &control_.settings());
}

void Execution::request(JobControl::Request request) {
  if (heeds_caller()) control_.request(request);
}

void Execution::cancel() {
  if (heeds_caller()) control_.cancel();
}

void Execution::checkpoint(const std::string& path) {
  require_host_thread("checkpoint()");
  if (control_.settings().checkpoints.folder.empty())
    throw Error("checkpoint() needs a job that takes checkpoints. Call set_checkpoint_dir() before it starts.");
  if (!heeds_caller()) return;
  const std::scoped_lock lock(operation_mutex_);
  if (!deployment_ || storage_->had_finished() || control_.halted() || !coordinator_->take(counted_->plan))
    throw Error("the job ended before it could take the checkpoint. Its wait() says how.");
  if (!path.empty()) storage_->keep_latest(path);
}

bool Execution::rescale(int parallelism) {
  require_host_thread("rescale()");
  check_parallelism(parallelism);
  if (network_)
    throw Error("a job in several processes cannot rescale as it runs. Stop it, and resume it from its checkpoint.");
  const std::scoped_lock lock(operation_mutex_);
  if (!deployment_ || (storage_ && storage_->had_finished())) return false;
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
  if (!coordinator_) {
    control_.publish();
    control_.settle();
  }
  return false;
}

void Execution::redeploy(std::unique_ptr<CountedPlan> next, int parallelism) {
  const std::shared_ptr<PendingCheckpoint> handover = deployment_->hand_over(next->plan);
  Recovery recovery(*handover);
  control_.directives().recovery = &recovery;
  const ScopeExit finally([this] { control_.directives().recovery = nullptr; });
  next->carry_on_from(*counted_);
  // The earlier instances stay until their heirs have moved the state out of them.
  const auto earlier =
      std::exchange(deployment_, std::make_unique<Deployment>(*next, control_, nullptr, deployment_.get()));
  {
    const std::scoped_lock lock(plan_mutex_);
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
  control_.set_workers({}, 0);
  deployment_.reset();
  if (leader_) leader_->forget_deployment();
}

void Execution::release_functions() {
  const std::scoped_lock lock(plan_mutex_);
  for (Step& step : counted_->plan.steps) step.node.release_functions();
  for (Node& node : graph_.nodes) node.release_functions();
}

std::exception_ptr Execution::join() {
  std::exception_ptr error = control_.wait();
  std::call_once(joined_, [this] {
    stall_logger_.reset();
    if (supervisor_.joinable()) supervisor_.join();
    const std::scoped_lock lock(operation_mutex_);
    tear_down();
    release_functions();
  });
  return error;
}

void Execution::require_host_thread(const char* call) const {
  home_.require(call);
  if (Worker::current_job() == &control_.settings())
    throw Error("{} was called from one of the job's own functions, and would never return. Call it elsewhere.", call);
}

JobResult Execution::wait() {
  require_host_thread("wait()");
  awaited_ = true;
  if (const std::exception_ptr error = join()) std::rethrow_exception(error);
  return metrics();
}

std::vector<std::string> Execution::open_sources() const {
  const auto is_open = [](const Counters& counters) { return counters.is_open.get(); };
  const std::scoped_lock lock(plan_mutex_);
  std::vector<std::string> names;
  for (NodeId id = 0; id < counted_->plan.steps.size(); ++id) {
    const Step& step = counted_->plan.steps[id];
    if (step.links.empty() && std::ranges::any_of(counted_->counters[id], is_open)) names.push_back(step.node.name);
  }
  return names;
}

JobResult Execution::metrics() const {
  home_.require("metrics()");
  JobResult result{control_.settings().name, control_.status(), control_.elapsed(), {}};
  if (const std::exception_ptr error = control_.error()) result.error = message_of(error);
  if (storage_) result.checkpoints = storage_->metrics();
  const std::scoped_lock lock(plan_mutex_);
  if (pending_restart_) {
    result.error = message_of(pending_restart_->cause);
    result.restarts_in = std::max<Clock::duration>(pending_restart_->due - Clock::now(), {});
  }
  result.parallelism = parallelism_;
  result.ranks = control_.settings().placement.ranks;
  if (leaders_figures_) result.checkpoints = leaders_figures_->second;
  const auto read = [this] { return leader_ ? leader_->read() : counted_->read(); };
  report(counted_->plan, leaders_figures_ ? leaders_figures_->first : read(), result);
  if (const std::unique_lock prepared(preparing_mutex_, std::try_to_lock); prepared && !follower_)
    result.progress = progress_of(counted_->plan);
  return result;
}

}  // namespace millrace::detail
