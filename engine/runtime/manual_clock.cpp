#include <millrace/engine/runtime/manual_clock.hpp>

namespace millrace {

void ManualClock::advance(Duration span) {
  now_.fetch_add(detail::checked_span(span, 0, "the step of a clock"), std::memory_order_acq_rel);
  const std::scoped_lock lock(mutex_);
  for (const auto& [subscriber, wake] : subscribers_) wake();
}

void ManualClock::subscribe(const void* subscriber, std::function<void()> wake) {
  const std::scoped_lock lock(mutex_);
  subscribers_.insert_or_assign(subscriber, std::move(wake));
}

void ManualClock::unsubscribe(const void* subscriber) {
  const std::scoped_lock lock(mutex_);
  subscribers_.erase(subscriber);
}

}  // namespace millrace
