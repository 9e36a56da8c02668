#include "support/events.hpp"

namespace millrace::test {
namespace {

MILLRACE_TEST_EVERY_SHAPE(CombinedWindows);

TEST_P(CombinedWindows, GiveWhatWindowsThatSeeEveryRecordGive) {
  // Keys are small at first, then larger, and at last too large or negative for an array.
  const auto events = env.generate(6000, [](std::uint64_t index) {
    const auto n = static_cast<int>(index);
    const std::array keys{n % 3, n % 5 * 40, n % 4 * 70'000 - 1};
    return Event{keys.at(index / 2000), at(n / 40 - n % 7), n % 11 - 4};
  });
  const auto windows = events.with_event_time(&Event::time, out_of_order_by(2ms))
                           .key_by(&Event::key)
                           .window(sliding(9ms, 4ms))
                           .drop_late();
  const auto add = [](const Event& a, const Event& b) { return Event{a.key, {}, a.value + b.value}; };
  const auto totals = [](const auto& stream) {
    return stream.map([](const auto& window) { return std::tuple(window.key, window.end, window.value.value); })
        .collect();
  };
  std::array all{totals(windows.with_bounds().reduce(add)), totals(windows.with_bounds().reduce(mergeable(add))),
                 totals(windows.with_bounds().sum(&Event::value))};
  env.execute();
  const auto sorted = [&](std::size_t index) {
    auto rows = all.at(index).take();
    std::ranges::sort(rows);
    return rows;
  };
  const auto expected = sorted(0);
  EXPECT_GT(expected.size(), 100);
  EXPECT_EQ(sorted(1), expected);
  EXPECT_EQ(sorted(2), expected);
}

}  // namespace
}  // namespace millrace::test
