#include <millrace/engine/runtime/worker.hpp>

#include <pthread.h>

#include <csignal>
#include <utility>

namespace millrace::detail {
namespace {

thread_local const void* job_of_this_thread = nullptr;  // NOLINT(*-non-const-global-variables)

}  // namespace

void block_write_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  sigaddset(&signals, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

const void* Worker::current_job() { return job_of_this_thread; }

void Worker::Slot::step_aside() {
  const bool alone = worker_.finished_.load(std::memory_order_relaxed) + 1 == worker_.slots_.size();
  if (alone || state_.load(std::memory_order_relaxed) == State::aside) return;
  const std::scoped_lock lock(worker_.mutex_);
  worker_.pass_lead();
  state_.store(State::aside, std::memory_order_relaxed);
}

void Worker::start() {
  const std::scoped_lock lock(mutex_);
  add_thread();
}

void Worker::add_thread() {
  threads_.emplace_back([this] {
    job_of_this_thread = job_;
    pthread_setname_np(pthread_self(), "millrace");
    block_write_signals();
    serve();
  });
}

void Worker::serve() {
  while (take_lead()) lead();
}

bool Worker::step_each_task() {
  const Signal::Epoch epoch = signal_.epoch();
  bool worked = false;
  for (Slot& slot : slots_) {
    if (slot.state_ == Slot::State::finished) continue;
    const Progress progress = slot.task_->step();
    if (progress == Progress::finished) slot.state_ = Slot::State::finished;
    worked = worked || progress != Progress::idle;
  }
  return worked || signal_.epoch() != epoch;
}

void Worker::join() {
  std::unique_lock lock(mutex_);
  std::vector<std::thread> threads = std::exchange(threads_, {});
  lock.unlock();
  for (std::thread& thread : threads) thread.join();
}

bool Worker::take_lead() {
  std::unique_lock lock(mutex_);
  ++spares_;
  spares_wake_.wait(lock, [this] { return lead_vacant_ || done_; });
  --spares_;
  lead_vacant_ = false;
  return !done_;
}

void Worker::pass_lead() {
  if (spares_ == 0) add_thread();
  lead_vacant_ = true;
  spares_wake_.notify_one();
}

void Worker::lead() {
  while (true) {
    const Signal::Epoch epoch = signal_.epoch();
    if (finished_.load(std::memory_order_acquire) == slots_.size()) break;
    bool worked = false;
    Clock::time_point deadline = kNever;
    for (Slot& slot : slots_) {
      if (slot.state_.load(std::memory_order_acquire) != Slot::State::ready) continue;
      const Progress progress = slot.task_->step();
      deadline = std::min(deadline, slot.task_->deadline());
      const bool lost_lead = slot.state_.load(std::memory_order_relaxed) == Slot::State::aside;
      const bool finished = progress == Progress::finished;
      slot.state_.store(finished ? Slot::State::finished : Slot::State::ready, std::memory_order_release);
      if (finished) finished_.fetch_add(1, std::memory_order_release);
      if (lost_lead) return signal_.notify();
      worked = worked || progress != Progress::idle;
    }
    if (poller_ != nullptr) worked = poller_->run(worked);
    if (!worked) signal_.wait(epoch, deadline);
  }
  const std::scoped_lock lock(mutex_);
  done_ = true;
  spares_wake_.notify_all();
}

}  // namespace millrace::detail
