// The queue behind all timers, on seeded random changes, against a list of each key's earliest time.

#include <millrace/operators/state/timer_queue.hpp>

#include "support/support.hpp"

#include <random>

namespace millrace::test {
namespace {

TEST(TimerQueue, CallsEachKeyOnceAtItsEarliestTime) {
  for (unsigned seed = 0; seed < 20 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<std::optional<detail::Millis>> earliest(2 + random() % 200);  // By KeyId.
    const auto spread = 1 + random() % 300;                                   // A small one gives runs of equal times.
    detail::TimerQueue queue;
    const auto call_until = [&](detail::Millis now) {
      detail::Millis last = detail::kStartOfTime;
      while (const detail::KeyId key = queue.pop(now)) {
        const std::optional<detail::Millis> time = std::exchange(earliest[key], std::nullopt);
        ASSERT_TRUE(time && *time <= now);
        ASSERT_EQ(queue.time_of(key), time);
        ASSERT_GE(*time, std::exchange(last, *time));
        queue.cancel(key);
      }
      ASSERT_TRUE(std::ranges::none_of(earliest, [now](const auto& time) { return time && *time <= now; }));
    };
    for (detail::Millis now = 0; now < 400; now += static_cast<detail::Millis>(random() % 5)) {
      for (auto left = random() % 30; left > 0; --left) {
        const auto key = static_cast<detail::KeyId>(1 + random() % (earliest.size() - 1));
        const detail::Millis time = now - 2 + static_cast<detail::Millis>(random() % spread);
        if (random() % 8 == 0) {
          queue.cancel(key);
          earliest[key].reset();
        } else {
          queue.set(key, time);
          earliest[key] = std::min(earliest[key].value_or(time), time);
        }
      }
      call_until(now);
    }
    call_until(detail::kEndOfTime);
    EXPECT_EQ(queue.next_time(), std::nullopt);
  }
}

}  // namespace
}  // namespace millrace::test
