#include "support/events.hpp"
#include "support/resumable.hpp"

#include <random>
#include <ranges>

namespace millrace::test {
namespace {

using Pair = std::pair<std::int64_t, std::int64_t>;  // Each side's value, or -1.

Pair values(const std::optional<Event>& left, const std::optional<Event>& right) {
  return {left ? left->value : -1, right ? right->value : -1};
}

class Join : public Harnessed {
 protected:
  auto keyed_right() const { return right.key_by(&Event::key); }

  Input right = harness.timed_input<Event>();
};

TEST_F(Join, AnOuterResultWaitsUntilNoPartnerCanCome) {
  const auto pairs = harness.output(keyed().interval_join(keyed_right(), 0ms, 10ms).left_outer().apply(values));
  push(1, 0, 100);
  push(right, 2, 0, 200);
  input.push_watermark(at(50));
  right.push_watermark(at(10));
  EXPECT_THAT(pairs.take(), IsEmpty());
  right.push_watermark(at(11));
  EXPECT_THAT(pairs.take(), ElementsAre(Pair(100, -1)));
  EXPECT_EQ(harness.finish().at("interval_join").unmatched(), 2);
}

TEST_F(Join, ARecordIsLateByItsOwnInputAlone) {
  const OutputTag<Event> late_left("left");
  const OutputTag<Event> late_right("right");
  const auto joined = keyed().join(keyed_right()).window(tumbling(10ms)).late_to(late_left, late_right).apply(values);
  const auto pairs = harness.output(joined);
  const auto late =
      harness.output(joined.side_output(late_left).union_with(joined.side_output(late_right)).map(&Event::value));
  push(1, 1, 100);
  input.push_watermark(at(9));
  push(1, 2, 101);
  push(right, 1, 3, 200);
  push(right, 2, 3, 201);
  const OperatorMetrics join = harness.finish().at("join");
  EXPECT_THAT(pairs.take(), ElementsAre(Pair(100, 200)));
  EXPECT_THAT(late.take(), ElementsAre(101));
  EXPECT_EQ(std::pair(join.late(), join.unmatched()), std::pair(1UL, 1UL));
}

TEST_F(Join, ALateRecordStopsTheJobByDefault) {
  keyed().as_of_join(keyed_right()).apply(values).discard();
  right.push_watermark(at(9));
  EXPECT_THAT(error_of([&] { push(right, 1, 5); }), HasSubstr("is late"));
}

/// Two random inputs, and those of their records that are on time.
class JoinModel : public testing::TestWithParam<unsigned> {
 protected:
  JoinModel() {
    env.set_log_level(LogLevel::error)
        .set_parallelism(static_cast<int>(1 + GetParam() % 4))
        .set_tuning({.batch_records = 1 + GetParam() % 3 * 50, .turn_records = 9});
  }

  /// A record is late if it is more than `slack` behind the latest before it.
  auto input(std::vector<Event>& on_time, std::int64_t slack) {
    std::vector<Event> all;
    std::int64_t latest = INT32_MIN;
    for (std::int64_t index = 0; index < 300; ++index) {
      const std::int64_t time = 4 * index - static_cast<std::int64_t>(random() % 25);
      all.push_back({static_cast<int>(random() % 3), at(time), index});
      if (time >= latest - slack) on_time.push_back(all.back());
      latest = std::max(latest, time);
    }
    return env.from_collection(all).with_event_time(&Event::time, out_of_order_by(5ms)).key_by(&Event::key);
  }

  /// Passes the pairs through a window that would fail on a late one.
  void expect_results(const DataStream<Pair>& stream, std::vector<Pair> expected) {
    stream.window_all(tumbling(1ms)).count().discard();
    std::vector<Pair> actual = results(env, stream);
    std::ranges::sort(actual);
    std::ranges::sort(expected);
    EXPECT_EQ(actual, expected);
  }

  std::mt19937 random{GetParam()};
  Environment env;
  std::vector<Event> lefts;
  std::vector<Event> rights;
};

INSTANTIATE_TEST_SUITE_P(FromSeed, JoinModel, testing::Range(0U, 8U));

TEST_P(JoinModel, FullOuterInterval) {
  const Duration lower(static_cast<int>(random() % 30) - 20);
  const Duration upper = lower + Duration(random() % 15);
  const auto left = input(lefts, 9);
  const auto joined =
      left.interval_join(input(rights, 9), lower, upper).allowed_lateness(3ms).drop_late().full_outer().apply(values);
  const auto match = [&](const Event& a, const Event& b) {
    return a.key == b.key && b.time >= a.time + lower && b.time <= a.time + upper;
  };
  std::vector<Pair> expected;
  for (const Event& a : lefts) {
    if (std::ranges::none_of(rights, [&](const Event& b) { return match(a, b); })) expected.emplace_back(a.value, -1);
    for (const Event& b : rights) {
      if (match(a, b)) expected.emplace_back(a.value, b.value);
    }
  }
  for (const Event& b : rights) {
    if (std::ranges::none_of(lefts, [&](const Event& a) { return match(a, b); })) expected.emplace_back(-1, b.value);
  }
  expect_results(joined, expected);
}

TEST_P(JoinModel, AsOf) {
  const auto left = input(lefts, 8);
  const auto joined = left.as_of_join(input(rights, 8)).allowed_lateness(3ms).drop_late().left_outer().apply(values);
  std::vector<Pair> expected;
  for (const Event& a : lefts) {
    std::optional<Event> version;
    for (const Event& b : rights) {
      if (b.key == a.key && b.time <= a.time && (!version || b.time >= version->time)) version = b;
    }
    expected.push_back(values(a, version));
  }
  expect_results(joined, expected);
}

/// Both sides are in time order, with ties, and the job is stopped and resumed at another parallelism as records wait.
class OrderedAsOfJoin : public Resumable {};

TEST_F(OrderedAsOfJoin, MatchesTheLatestRightRecordAcrossRestores) {
  constexpr std::int64_t kRecords = 900;
  const auto record = [](std::int64_t n) { return Sale{n * n % 11 + n / 300, at(n / 4), n}; };
  const auto is_left = [](const Sale& s) { return s.value % 7 < 4; };
  std::vector<Pair> actual;
  const auto describe = [&](Environment& env) {
    const auto all = feed(env).map(record).with_event_time(&Sale::time, out_of_order_by(9ms));
    all.filter(is_left)
        .key_by(&Sale::key)
        .as_of_join(all.filter(std::not_fn(is_left)).key_by(&Sale::key))
        .drop_late()
        .left_outer()
        .apply([](const Sale& left, const std::optional<Sale>& right) {
          return Pair(left.value, right ? right->value : -1);
        })
        .for_each([&actual](const Pair& pair) { actual.push_back(pair); });
  };
  stop_at(250, describe, 1);
  stop_at(602, describe, 3);
  finish_at(kRecords, describe, 2);

  std::vector<Pair> expected;
  for (const Sale& left : first_numbers(kRecords) | std::views::transform(record) | std::views::filter(is_left)) {
    Pair& pair = expected.emplace_back(left.value, -1);
    for (std::int64_t n = 0; n < kRecords && record(n).time <= left.time; ++n) {
      if (!is_left(record(n)) && record(n).key == left.key) pair.second = n;
    }
  }
  std::ranges::sort(actual);
  EXPECT_EQ(actual, expected);
}

}  // namespace
}  // namespace millrace::test
