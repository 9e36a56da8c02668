#include <millrace/engine/runtime/job_control.hpp>

#include <algorithm>
#include <array>
#include <utility>

namespace millrace::detail {
namespace {

JobStatus status_after(End end) {
  if (end == End::complete) return JobStatus::finished;
  return is_stop(end) ? JobStatus::stopped : JobStatus::cut_short;
}

}  // namespace

void JobControl::tell(Relay::Event event) const {
  if (relay_ != nullptr) relay_->hear(event);
}

void JobDriver::set_workers(std::vector<Signal*> workers, std::size_t subtasks) {
  const std::scoped_lock lock(mutex_);
  workers_ = std::move(workers);
  tally_ = {.subtasks = subtasks + (relay_ != nullptr ? relay_->members() : 0)};
  directives_.suspending = false;
}

void JobControl::wake_workers() {
  const std::scoped_lock lock(mutex_);
  for (Signal* worker : workers_) worker->notify();
  changed_.notify_all();
}

// Stop callbacks run users' code, so sources are copied under the lock, and signalled outside it.

void JobDriver::request(Request request) {
  std::unique_lock lock(mutex_);
  const bool is_first = requested() == Request::none;
  if (is_first) request_.store(request, std::memory_order_release);
  std::array sources{stop_source_, interruption_};
  lock.unlock();
  if (is_first) tell(Relay::Event::requested);
  for (const std::stop_source& source : sources) source.request_stop();
  wake_workers();
}

void JobDriver::cancel() {
  std::unique_lock lock(mutex_);
  const bool is_first = !std::exchange(cancelled_, true);
  lock.unlock();
  if (is_first) tell(Relay::Event::cancelled);
  halt();
}

void JobControl::fail(std::exception_ptr error) {
  std::unique_lock lock(mutex_);
  const bool is_first = !error_;
  if (is_first) error_ = std::move(error);
  lock.unlock();
  if (is_first) tell(Relay::Event::failed);
  halt();
}

void JobControl::halt() {
  std::unique_lock lock(mutex_);
  halted_.store(true, std::memory_order_release);
  std::array sources{stop_source_, interruption_, cancel_source_};
  lock.unlock();
  for (const std::stop_source& source : sources) source.request_stop();
  wake_workers();
}

std::exception_ptr JobDriver::error() const {
  const std::scoped_lock lock(mutex_);
  return error_;
}

void JobDriver::replace_error(std::exception_ptr error) {
  const std::scoped_lock lock(mutex_);
  error_ = std::move(error);
}

std::stop_token JobControl::token_of(const std::stop_source& source) const {
  const std::scoped_lock lock(mutex_);
  return source.get_token();
}

void JobControl::interrupt(std::unique_lock<std::mutex> lock) {
  const std::stop_source earlier = interruption_;
  if (requested() == Request::none && !halted_) interruption_ = {};
  lock.unlock();
  earlier.request_stop();
  wake_workers();
}

void JobDriver::set_phase(Directives::Phase phase) {
  directives_.phase = phase;
  tell(Relay::Event::phase_changed);
  wake_workers();
}

void JobDriver::raise_barrier(CheckpointNumber number, std::shared_ptr<PendingCheckpoint> pending) {
  std::unique_lock lock(mutex_);
  tally_.saved = 0;
  directives_.pending = std::move(pending);
  directives_.barrier = number;
  interrupt(std::move(lock));
  tell(Relay::Event::barrier_raised);
}

void JobDriver::complete_barrier(std::vector<CheckpointNumber> safe) {
  std::unique_lock lock(mutex_);
  directives_.safe = std::move(safe);
  directives_.completed = directives_.barrier.load();
  interrupt(std::move(lock));
  tell(Relay::Event::barrier_completed);
}

bool JobDriver::suspend() {
  std::unique_lock lock(mutex_);
  if (requested() != Request::none || halted_ || tally_.finished == tally_.subtasks) return false;
  directives_.suspending = true;
  interrupt(std::move(lock));
  return true;
}

bool JobDriver::begin_again(Clock::duration delay) {
  std::unique_lock lock(mutex_);
  if (changed_.wait_for(lock, delay, [this] { return cancelled_ || requested() != Request::none; })) return false;
  reset(lock);
  return true;
}

void JobDriver::forget_failure() {
  const std::unique_lock lock(mutex_);
  if (!cancelled_) reset(lock);
}

void JobDriver::reset(const std::unique_lock<std::mutex>& /*lock*/) {
  publications_.clear();
  halted_ = false;
  error_ = nullptr;
  cancel_source_ = {};
  if (requested() == Request::none)
    std::tie(stop_source_, interruption_) = std::pair<std::stop_source, std::stop_source>();
  outcome_.end = End::complete;
}

void JobControl::count(Tally::Stage stage) {
  std::unique_lock lock(mutex_);
  if (++(tally_.*stage) < tally_.subtasks) return;
  changed_.notify_all();
  const bool ends_job =
      stage == &Tally::left && relay_ == nullptr && !directives_.suspending && !directives_.takes_checkpoints;
  lock.unlock();
  if (relay_ != nullptr) relay_->reached(stage);
  if (!ends_job) return;
  publish();
  settle();
}

bool JobDriver::await(Tally::Stage stage, Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  const auto reached = [&] { return tally_.*stage == tally_.subtasks || halted_; };
  if (deadline == kNever) {
    changed_.wait(lock, reached);
  } else {
    changed_.wait_until(lock, deadline, reached);
  }
  return reached() && !halted_;
}

void JobDriver::await_all(Tally::Stage stage) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return tally_.*stage == tally_.subtasks; });
}

Outcome JobControl::outcome() const {
  const std::scoped_lock lock(mutex_);
  return published_.value_or(Outcome{outcome_.end, outcome_.unread_input, halted_});
}

void JobControl::report(const Outcome& outcome, Publications publications) {
  std::unique_lock lock(mutex_);
  outcome_ = {std::max(outcome_.end, outcome.end), outcome_.unread_input || outcome.unread_input};
  publications_.merge(publications);
  lock.unlock();
  if (outcome.halted) halt();
}

void JobControl::publish() {
  const Outcome last = outcome();
  std::unique_lock lock(mutex_);
  published_ = last;
  // Dropping a publication removes its unfinished file, so they are all gone before wait() returns.
  const Publications all = std::exchange(publications_, {});
  lock.unlock();
  if (last.halted || last.unread_input) return;
  try {
    for (const auto& [node, publish] : all) publish();
  } catch (...) {
    fail(std::current_exception());
  }
}

void JobControl::settle() {
  const std::scoped_lock lock(mutex_);
  status_ = published_->halted ? JobStatus::cancelled : status_after(published_->end);
  if (error_) status_ = JobStatus::failed;
  duration_ = std::chrono::steady_clock::now() - start_;
  logger_.debug("job \"{}\" ended after {:.3f} s", settings_.name, std::chrono::duration<double>(duration_).count());
  changed_.notify_all();
}

JobStatus JobDriver::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

std::chrono::nanoseconds JobDriver::elapsed() const {
  const std::scoped_lock lock(mutex_);
  return status_ == JobStatus::running ? std::chrono::steady_clock::now() - start_ : duration_;
}

std::exception_ptr JobDriver::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return status_ != JobStatus::running; });
  return error_;
}

}  // namespace millrace::detail
