#pragma once

#include "support/support.hpp"

namespace millrace::test {

constexpr Timestamp at(std::int64_t milliseconds) { return Timestamp(Duration(milliseconds)); }
constexpr std::int64_t millis_of(Timestamp time) { return time.time_since_epoch().count(); }

struct Event {
  int key;
  Timestamp time;
  std::int64_t value;

  auto operator<=>(const Event&) const = default;
};

/// A pipeline of events under the test harness.
class Harnessed : public testing::Test {
 protected:
  using Input = TestHarness::Input<Event>;

  static void push(const Input& into, int key, std::int64_t time, std::int64_t value = 1) {
    into.push({key, at(time), value}, at(time));
  }
  void push(int key, std::int64_t time, std::int64_t value = 1) const { push(input, key, time, value); }
  auto keyed() const { return input.key_by(&Event::key); }

  /// Shows each result of with_bounds() as `key start end value`, with a `+` if it is an update.
  template <class Stream>
  TestHarness::Output<std::string> windows(const Stream& stream) {
    return harness.output(stream.map([](const auto& window) {
      return fmt::format("{} {} {} {}{}", to_text(window.key), millis_of(window.start), millis_of(window.end),
                         to_text(window.value), window.is_update ? "+" : "");
    }));
  }

  TestHarness harness{at(1'000'000)};
  Input input = harness.timed_input<Event>();
};

}  // namespace millrace::test
