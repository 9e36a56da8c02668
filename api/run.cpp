#include <millrace/api/run.hpp>

#include <millrace/api/program/command_line.hpp>
#include <millrace/api/program/watcher.hpp>
#include <millrace/api/web/dashboard.hpp>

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
  Program(int argc, const char* const* argv) : command_line_(argc, argv, environment_) {}
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  ~Program() {
    watcher_.reset();
    if (const auto page = std::dynamic_pointer_cast<Dashboard>(environment_.settings_.monitor))
      page->let_page_catch_up();
  }

  void run(const std::function<void(Environment&, Arguments&)>& body) {
    body(environment_, command_line_);
    command_line_.apply();
    if (!watcher_) return;
    for (const std::shared_ptr<Execution>& job : watcher_->jobs()) {
      if (!job->awaited()) ended(job->wait());
    }
    exit_if_interrupted();
  }

 private:
  void before_start() override {
    command_line_.apply();
    if (const std::optional<PlanFormat> format = command_line_.plan_wanted()) {
      fmt::print("{}", environment_.explain(*format));
      throw EarlyExit{0};  // NOLINT(*-exception-baseclass)
    }
    if (watcher_) return;
    if (const std::optional<WebOptions> web = command_line_.web()) environment_.serve_web(*web);
    watcher_.emplace();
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
    watcher_->erase_progress();
    if (command_line_.wants_summary()) report(result.summary());
    exit_if_interrupted();
  }

  /// The program does not go on after a job that was cut short, lest it report partial results as whole.
  void exit_if_interrupted() {
    if (!watcher_->interrupted()) return;
    report(takes_checkpoints_ ? "interrupted before the end of the input: run the same command to resume.\n"
                              : "interrupted before the end of the input: nothing incomplete was published.\n");
    throw EarlyExit{kInterrupted};  // NOLINT(*-exception-baseclass)
  }

  Environment environment_{*this};
  CommandLine command_line_;
  std::optional<Watcher> watcher_;
  int jobs_ = 0;
  bool takes_checkpoints_ = false;
};

int run_program(int argc, const char* const* argv, const std::function<void(Environment&, Arguments&)>& program) {
  try {
    Program(argc, argv).run(program);
    return 0;
  } catch (const EarlyExit& exit) {
    return exit.code;
  } catch (const std::exception& error) {
    if (is_closed_output(error)) return kPipeClosed;
    report(fmt::format("error: {}\n", error.what()));
    return kFailed;
  }
}

}  // namespace millrace::detail
