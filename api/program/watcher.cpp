#include <millrace/api/program/watcher.hpp>

#include <algorithm>
#include <csignal>

namespace millrace::detail {

Watcher::Watcher(JobControl::Request request) : request_(request), signals_(events_, SIGINT, SIGTERM) {
  await_signal();
  if (ProgressLine::possible()) await_tick();
}

Watcher::~Watcher() {
  events_.stop();
  if (thread_.joinable()) thread_.join();
  progress_.erase();
}

void Watcher::watch(std::shared_ptr<Execution> job) {
  const std::lock_guard lock(mutex_);
  std::erase_if(jobs_, [](const auto& earlier) {
    return earlier->awaited() && earlier->control().status() != JobStatus::running;
  });
  jobs_.push_back(std::move(job));
  // A signal that came while the first job was starting has waited for this.
  if (!thread_.joinable()) thread_ = std::thread([this] { events_.run(); });
}

std::vector<std::shared_ptr<Execution>> Watcher::jobs() {
  const std::lock_guard lock(mutex_);
  return jobs_;
}

std::vector<std::shared_ptr<Execution>> Watcher::running_jobs() {
  std::vector<std::shared_ptr<Execution>> running = jobs();
  std::erase_if(running, [](const auto& job) { return job->control().status() != JobStatus::running; });
  return running;
}

bool Watcher::interrupted() {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(signalled_, [](const auto& job) {
    const JobStatus status = job->control().status();
    return status == JobStatus::cut_short || status == JobStatus::cancelled;
  });
}

void Watcher::erase_progress() {
  const std::lock_guard lock(mutex_);
  progress_.erase();
}

void Watcher::await_signal() {
  signals_.async_wait([this](const boost::system::error_code& error, int signal) {
    if (error) return;
    on_signal(signal);
    await_signal();
  });
}

void Watcher::on_signal(int signal) {
  const std::vector<std::shared_ptr<Execution>> running = running_jobs();
  if (running.empty() || ++signals_seen_ > 2) {
    signals_.clear();
    static_cast<void>(std::raise(signal));
  }
  const std::lock_guard lock(mutex_);
  for (const auto& job : running) {
    signalled_.push_back(job);
    signals_seen_ == 1 ? job->control().request(request_) : job->control().cancel();
  }
}

void Watcher::await_tick() {
  ticks_.expires_after(std::chrono::milliseconds(500));
  ticks_.async_wait([this](const boost::system::error_code& error) {
    if (error) return;
    const std::vector<std::shared_ptr<Execution>> running = running_jobs();
    const std::lock_guard lock(mutex_);
    running.empty() ? progress_.erase() : progress_.draw(running.front()->metrics());
    await_tick();
  });
}

}  // namespace millrace::detail
