#include <millrace/api/run.hpp>

#include <millrace/api/program/command_line.hpp>
#include <millrace/api/program/watcher.hpp>
#include <millrace/api/web/dashboard.hpp>
#include <millrace/engine/base/cores.hpp>
#include <millrace/engine/io/fork.hpp>
#include <millrace/engine/job/agreement.hpp>

#include <csignal>
#include <cstdio>

namespace millrace::detail {
namespace {

constexpr int kFailed = 1;
constexpr int kInterrupted = 128 + SIGINT;
constexpr int kPipeClosed = 128 + SIGPIPE;

void report(const std::string& text) { static_cast<void>(std::fputs(text.c_str(), stderr)); }

bool is_closed_output(const std::exception& error) {
  try {
    std::rethrow_if_nested(error);
  } catch (const OutputClosed&) {
    return true;
  } catch (...) {  // NOLINT(bugprone-empty-catch): any other cause is reported
  }
  return false;
}

}  // namespace

class Program final : Supervisor {
 public:
  Program(int argc, const char* const* argv, Cluster* cluster)
      : environment_(*this, cluster), command_line_(argc, argv, environment_) {}
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  ~Program() {
    if (watchers_home_.is_inherited()) return;
    watcher_.reset();
    if (const auto page = std::dynamic_pointer_cast<Dashboard>(environment_.settings_.monitor))
      page->let_page_catch_up();
  }

  void run(const std::function<void(Environment&, Arguments&)>& body) {
    body(environment_, command_line_);
    command_line_.apply();
    if (!is_watching()) return;
    for (const std::shared_ptr<Execution>& job : watcher_->jobs()) {
      if (!job->awaited()) sum_up(job->wait());
    }
    exit_if_interrupted();
  }

 private:
  /// A child of fork() has no watcher until it starts a job of its own.
  bool is_watching() const { return watcher_ && !watchers_home_.is_inherited(); }

  void before_start() override {
    command_line_.apply();
    if (const std::optional<PlanFormat> format = command_line_.plan_wanted()) {
      const std::string plan = environment_.explain(*format);
      if (environment_.rank() == 0) fmt::print("{}", plan);
      throw EarlyExit{0};  // NOLINT(*-exception-baseclass)
    }
    if (is_watching()) return;
    if (const std::optional<WebOptions> web = command_line_.web()) environment_.serve_web(*web);
    warn_if_pinned();
    const auto request = command_line_.wants_drain() ? JobControl::Request::drain : JobControl::Request::stop;
    watcher_ = owned_by_this_process(std::make_unique<Watcher>(request, Logger(environment_.settings_.log_level)));
    watchers_home_ = HomeProcess::current();
  }

  void warn_if_pinned() const {
    if (environment_.ranks() == 1 || environment_.rank() > 0 || available_cores() > 1 ||
        environment_.parallelism() == 1)
      return;
    Logger(environment_.settings_.log_level)
        .warning("this rank has {} workers, and only one core. Pass --bind-to none to mpirun.",
                 environment_.parallelism());
  }

  /// The same command runs the same jobs in the same order, so each finds its own folder again.
  void adjust(JobSettings& settings) override {
    CheckpointOptions& checkpoints = settings.checkpoints;
    takes_checkpoints_ = !checkpoints.folder.empty();
    if (++jobs_ == 1) return;
    if (takes_checkpoints_) checkpoints.folder += fmt::format("/job-{}", jobs_);
    checkpoints.restore_from.clear();
  }

  void started(std::shared_ptr<Execution> job) override { watcher_->watch(std::move(job)); }

  void ended(const JobResult& result) override {
    sum_up(result);
    // Only a signal cuts execute() short, though it may have gone to another rank.
    exit_if_interrupted(environment_.ranks() > 1 &&
                        (result.status == JobStatus::cut_short || result.status == JobStatus::cancelled));
  }

  void sum_up(const JobResult& result) {
    watcher_->erase_progress();
    if (command_line_.wants_summary() && environment_.rank() == 0) report(result.summary());
  }

  /// The program does not go on after a job that was cut short, lest it report partial results as whole.
  void exit_if_interrupted(bool is_cut_short = false) {
    if (!is_cut_short && !watcher_->interrupted()) return;
    if (environment_.rank() == 0) {
      report(takes_checkpoints_
                 ? "interrupted before the end of the input: run the same command to resume.\n"
                 : "interrupted before the end of the input: no file was replaced by an incomplete one.\n");
    }
    throw EarlyExit{kInterrupted};  // NOLINT(*-exception-baseclass)
  }

  Environment environment_;
  CommandLine command_line_;
  std::shared_ptr<Watcher> watcher_;
  HomeProcess watchers_home_;
  int jobs_ = 0;
  bool takes_checkpoints_ = false;
};

int run_program(int argc, const char* const* argv, const std::function<void(Environment&, Arguments&)>& program) {
  Cluster* cluster = nullptr;
  Exit exit;
  try {
    if (millrace_launched_cluster != nullptr) cluster = millrace_launched_cluster();
    if (cluster != nullptr) cluster->note_mid_program(true);
    Program(argc, argv, cluster).run(program);
  } catch (const EarlyExit& early) {
    exit = {early.code};
  } catch (const std::exception& error) {
    exit = is_closed_output(error) ? Exit{kPipeClosed} : Exit{kFailed, error.what()};
  }
  if (cluster != nullptr) {
    exit = agree_on_exit(*cluster, exit);
    cluster->note_mid_program(false);
  }
  if (!exit.error.empty() && (cluster == nullptr || cluster->rank() == 0))
    report(fmt::format("error: {}\n", exit.error));
  return exit.code;
}

}  // namespace millrace::detail
