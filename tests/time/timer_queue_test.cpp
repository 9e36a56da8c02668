// The queue behind all timers, on seeded random changes, against a list of each key's earliest time.

#include <millrace/operators/time/agenda.hpp>

#include "support/support.hpp"

#include <random>

namespace millrace::test {
namespace {

TEST(TimerQueue, CallsEachKeyOnceAtItsEarliestTime) {
  struct Key {
    detail::Booking booking;
    std::optional<detail::Millis> earliest;
  };
  for (unsigned seed = 0; seed < 20 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<Key> keys(1 + random() % 200);
    const auto spread = 1 + random() % 300;  // A small one gives runs of equal times.
    detail::Agenda queue;
    const auto call_until = [&queue](detail::Millis now) {
      for (detail::Millis last = detail::kStartOfTime; queue.has_call_by(now);) {
        Key& key = *static_cast<Key*>(queue.next_owner());
        const auto [time, is_due] = queue.pop();
        ASSERT_GE(time, std::exchange(last, time));
        ASSERT_EQ(is_due, key.earliest == time);
        if (is_due) key.earliest.reset();
      }
    };
    for (detail::Millis now = 0; now < 400; now += static_cast<detail::Millis>(random() % 5)) {
      for (auto left = random() % 30; left > 0; --left) {
        Key& key = keys[random() % keys.size()];
        const detail::Millis time = now - 2 + static_cast<detail::Millis>(random() % spread);
        queue.book(key.booking, time, &key);
        key.earliest = std::min(key.earliest.value_or(time), time);
      }
      call_until(now);
      ASSERT_TRUE(std::ranges::none_of(keys, [now](const Key& key) { return key.earliest && *key.earliest <= now; }));
    }
    call_until(detail::kEndOfTime);
    EXPECT_TRUE(std::ranges::none_of(keys, [](const Key& key) { return key.earliest || key.booking.tickets > 0; }));
  }
}

}  // namespace
}  // namespace millrace::test
