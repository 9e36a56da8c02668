#include <millrace/api/program/watcher.hpp>

#include <algorithm>
#include <csignal>

namespace millrace::detail {

Watcher::Watcher() : signals_(events_, SIGINT, SIGTERM) { await_signal(); }

Watcher::~Watcher() {
  events_.stop();
  if (thread_.joinable()) thread_.join();
}

void Watcher::watch(const Job& job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(job);
  // A signal that came while the first job was starting has waited for this.
  if (!thread_.joinable()) thread_ = std::thread([this] { events_.run(); });
}

std::vector<Job> Watcher::jobs() const {
  const std::lock_guard lock(mutex_);
  return jobs_;
}

void Watcher::await_signal() {
  signals_.async_wait([this](const boost::system::error_code& error, int signal) {
    if (error) return;
    on_signal(signal);
    await_signal();
  });
}

void Watcher::on_signal(int signal) {
  std::vector<Job> running = jobs();
  std::erase_if(running, [](const Job& job) { return job.metrics().status != JobStatus::running; });
  if (running.empty() || ++signals_seen_ > 2) {
    signals_.clear();
    static_cast<void>(std::raise(signal));
  }
  for (const Job& job : running) signals_seen_ == 1 ? job.stop() : job.cancel();
}

}  // namespace millrace::detail
