#include <millrace/engine/runtime/signal.hpp>

#include <chrono>
#include <thread>

namespace millrace::detail {
namespace {

constexpr std::chrono::microseconds kSpinTime{50};
constexpr int kPausesPerYield = 32;
constexpr int kYieldsWhenCrowded = 4;

void pause() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elifdef __aarch64__
  asm volatile("yield");
#endif
}

}  // namespace

bool Signal::notified_soon(Epoch epoch) const {
  const auto deadline = Clock::now() + kSpinTime;
  for (int yields = 0; spin_ ? Clock::now() < deadline : yields < kYieldsWhenCrowded; ++yields) {
    for (int pauses = 0; spin_ && pauses < kPausesPerYield && this->epoch() == epoch; ++pauses) pause();
    if (this->epoch() != epoch) return true;
    std::this_thread::yield();
  }
  return false;
}

void Signal::wait(Epoch epoch, Clock::time_point deadline) {
  if (notified_soon(epoch)) return;
  std::unique_lock lock(mutex_);
  while ((state_.fetch_or(kSleeping, std::memory_order_acq_rel) & ~kSleeping) == epoch) {
    if (deadline == kNever) {
      sleepers_.wait(lock);
    } else if (sleepers_.wait_until(lock, deadline) == std::cv_status::timeout) {
      return;
    }
  }
}

void Signal::notify() {
  if ((state_.fetch_add(kOneNotice, std::memory_order_acq_rel) & kSleeping) == 0) return;
  {
    const std::scoped_lock lock(mutex_);
    state_.fetch_and(~kSleeping, std::memory_order_acq_rel);
  }
  sleepers_.notify_all();
}

}  // namespace millrace::detail
