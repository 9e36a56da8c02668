#include <millrace/engine/runtime/job_control.hpp>

#include <algorithm>
#include <iterator>
#include <utility>

namespace millrace::detail {
namespace {

JobStatus status_after(End end) {
  if (end == End::complete) return JobStatus::finished;
  return end == End::stopped ? JobStatus::stopped : JobStatus::cut_short;
}

}  // namespace

void Publications::absorb(Publications&& other) {
  Publications taken = std::exchange(other, {});
  std::ranges::move(taken.outputs, std::back_inserter(outputs));
  std::ranges::move(taken.commits, std::back_inserter(commits));
  held_back = held_back || taken.held_back;
}

void JobControl::request(Request request) {
  Request none = Request::none;
  request_.compare_exchange_strong(none, request, std::memory_order_acq_rel);
  stop_source_.request_stop();
  wake_workers();
}

void JobControl::cancel() {
  halted_.store(true, std::memory_order_release);
  stop_source_.request_stop();
  cancel_source_.request_stop();
  wake_workers();
}

void JobControl::fail(std::exception_ptr error) {
  {
    const std::lock_guard lock(mutex_);
    if (!error_) error_ = std::move(error);
  }
  cancel();
}

void JobControl::wake_workers() {
  for (Signal* worker : workers_) worker->notify();
}

void JobControl::note_unread_input() {
  const std::lock_guard lock(mutex_);
  unread_input_ = true;
}

void JobControl::subtask_ended(End end, Publications publications) {
  {
    const std::lock_guard lock(mutex_);
    end_ = std::max(end_, end);
    publications_.absorb(std::move(publications));
    if (--running_subtasks_ > 0) return;
  }
  conclude();
}

void JobControl::conclude() {
  const bool halted = halted_.load(std::memory_order_acquire);
  try {
    // Dropping a publication removes its unfinished file, so they are all gone before wait() returns.
    const Publications all = std::exchange(publications_, {});
    if (!halted && !unread_input_) {
      for (const auto& publish : all.outputs) publish();
      if (!all.held_back) std::ranges::for_each(all.commits, [](const auto& commit) { commit(); });
    }
  } catch (...) {
    fail(std::current_exception());
  }
  const std::lock_guard lock(mutex_);
  status_ = halted ? JobStatus::cancelled : status_after(end_);
  if (error_) status_ = JobStatus::failed;
  duration_ = std::chrono::steady_clock::now() - start_;
  logger_.debug("job \"{}\" ended after {:.3f} s", settings_.name, std::chrono::duration<double>(duration_).count());
  concluded_.notify_all();
}

JobStatus JobControl::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

std::chrono::nanoseconds JobControl::elapsed() const {
  const std::lock_guard lock(mutex_);
  return status_ == JobStatus::running ? std::chrono::steady_clock::now() - start_ : duration_;
}

std::exception_ptr JobControl::wait() {
  std::unique_lock lock(mutex_);
  concluded_.wait(lock, [this] { return status_ != JobStatus::running; });
  return error_;
}

}  // namespace millrace::detail
