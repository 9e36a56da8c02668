#include <millrace/api/program/watcher.hpp>

#include <millrace/api/program/holdup.hpp>

#include <algorithm>
#include <iterator>
#include <utility>

namespace millrace::detail {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{500};
constexpr std::chrono::milliseconds kQuietWaitForEnd{900};

}  // namespace

Watcher::Watcher(JobControl::Request request, Logger logger)
    : request_(request), logger_(std::move(logger)), thread_([this](const std::stop_token& quit) { run(quit); }) {}

Watcher::~Watcher() {
  thread_.request_stop();
  thread_.join();
  progress_.erase();
}

void Watcher::watch(std::shared_ptr<Execution> job) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(watched_, [](const Watched& earlier) {
    return earlier.signals == 0 && earlier.job->awaited() && !earlier.is_running();
  });
  watched_.push_back({std::move(job)});
  Interrupts::wake();
}

std::vector<std::shared_ptr<Execution>> Watcher::jobs() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<Execution>> jobs;
  std::ranges::transform(watched_, std::back_inserter(jobs), &Watched::job);
  return jobs;
}

bool Watcher::interrupted() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(watched_, [](const Watched& each) {
    const JobStatus status = each.job->control().status();
    return each.signals > 0 && (status == JobStatus::cut_short || status == JobStatus::cancelled);
  });
}

void Watcher::erase_progress() {
  const std::scoped_lock lock(mutex_);
  progress_.erase();
}

void Watcher::run(const std::stop_token& quit) {
  const auto is_ending = [](const Watched& each) { return each.signals > 0 && each.is_running(); };
  const std::stop_callback wake(quit, [] { Interrupts::wake(); });
  for (bool keeps_looking = false; !quit.stop_requested();) {
    const bool was_woken = Interrupts::wait(keeps_looking ? std::optional(kWatchInterval) : std::nullopt);
    const std::scoped_lock lock(mutex_);
    if (watched_.empty()) {
      await_first_job();
      continue;
    }
    for (; Interrupts::unanswered() > 0; Interrupts::note_answer()) answer_signal();
    if (shows_progress_ && !was_woken) show_progress();
    for (Watched& each : watched_) {
      if (is_ending(each)) report_holdup(each);
    }
    keeps_looking = shows_progress_ || std::ranges::any_of(watched_, is_ending);
  }
}

/// One signal stays unanswered until there is a job to stop.
void Watcher::await_first_job() {
  if (Interrupts::unanswered() > 1) Interrupts::give_in();
  if (Interrupts::unanswered() > 0 && !std::exchange(has_reported_start_, true))
    logger_.warning("the job is still starting, and will stop once it has. Press Ctrl-C again to end the process.");
}

void Watcher::answer_signal() {
  if (std::ranges::none_of(watched_, &Watched::is_running)) Interrupts::give_in();
  for (Watched& each : watched_) {
    if (!each.is_running()) continue;
    if (++each.signals > 2) Interrupts::give_in();
    if (each.signals == 1) {
      each.job->control().request(request_);
    } else {
      each.job->control().cancel();
    }
    each.reading = each.job->metrics();
    each.holdup.clear();
  }
}

void Watcher::report_holdup(Watched& watched) {
  if (watched.job->control().elapsed() - watched.reading.elapsed < kQuietWaitForEnd) return;
  const JobResult earlier = std::exchange(watched.reading, watched.job->metrics());
  const std::string holdup = describe_holdup(earlier, watched.reading, watched.job->open_sources());
  if (std::exchange(watched.holdup, holdup) == holdup) return;
  progress_.erase();
  logger_.warning("job \"{}\" is ending, and waits for {}. Press Ctrl-C again to {}.", earlier.name, holdup,
                  watched.signals == 1 ? "cancel it" : "end the process");
}

void Watcher::show_progress() {
  const auto running = std::ranges::find_if(watched_, &Watched::is_running);
  if (running == watched_.end()) {
    progress_.erase();
  } else {
    progress_.draw(running->job->metrics());
  }
}

}  // namespace millrace::detail
