// One key's records in any order, within a watermark that holds thousands of them at once.

#include "support/resumable.hpp"

#include <map>
#include <random>

namespace millrace::test {
namespace {

/// Each number once, and at most `disorder` places from its own.
std::vector<std::int64_t> shuffled_numbers(std::size_t count, std::size_t disorder, unsigned seed) {
  std::vector<std::int64_t> all = first_numbers(count);
  std::mt19937 random(seed);
  for (std::size_t begin = 0; begin < count; begin += disorder)
    std::ranges::shuffle(std::span(all).subspan(begin, std::min(disorder, count - begin)), random);
  return all;
}

/// The job is stopped and resumed half way through, so the checkpoint holds records that are far out of order.
class WideDisorder : public Resumable {
 protected:
  static constexpr std::int64_t kRecords = 3000;
  static constexpr std::int64_t kDisorder = 1200;
  using Pair = std::pair<std::int64_t, std::int64_t>;

  /// Two records share each time. A record's value is its place in the input.
  auto input(Environment& env) {
    const auto make = [this](std::int64_t index) { return record(index); };
    return feed(env).map(make).with_event_time(&Sale::time, out_of_order_by(Duration(kDisorder / 2)));
  }

  Sale record(std::int64_t index) const {
    return {0, Timestamp(Duration(numbers_.at(static_cast<std::size_t>(index)) / 2)), index};
  }

  void expect_pairs(const std::function<DataStream<Pair>(Environment&)>& pipeline, std::vector<Pair> expected) {
    std::vector<Pair> actual;
    const auto describe = [&](Environment& env) {
      pipeline(env).for_each([&actual](const Pair& pair) { actual.push_back(pair); });
    };
    stop_at(kRecords / 2 + 400, describe);
    finish_at(kRecords, describe);
    std::ranges::sort(actual);
    std::ranges::sort(expected);
    EXPECT_TRUE(actual == expected);
  }

  /// The values, by time and then by arrival.
  std::multimap<Timestamp, std::int64_t> by_time() const {
    std::multimap<Timestamp, std::int64_t> all;
    for (std::int64_t index = 0; index < kRecords; ++index) all.emplace(record(index).time, index);
    return all;
  }

  static Pair pair_of(const Sale& left, const Sale& right) { return {left.value, right.value}; }

 private:
  std::vector<std::int64_t> numbers_ = shuffled_numbers(kRecords, kDisorder, 1);
};

TEST_F(WideDisorder, IntoAnIntervalJoin) {
  const auto all = by_time();
  std::vector<Pair> expected;
  for (const auto& [time, left] : all) {
    for (auto right = all.lower_bound(time - 1ms); right != all.upper_bound(time + 2ms); ++right)
      expected.emplace_back(left, right->second);
  }
  const auto join = [this](Environment& env) {
    const auto sales = input(env).key_by(&Sale::key);
    return sales.interval_join(sales, -1ms, 2ms).drop_late().apply(pair_of);
  };
  expect_pairs(join, expected);
}

TEST_F(WideDisorder, IntoAnAsOfJoin) {
  const auto all = by_time();
  std::vector<Pair> expected;
  expected.reserve(all.size());
  for (const auto& [time, left] : all) expected.emplace_back(left, std::prev(all.upper_bound(time))->second);
  const auto join = [this](Environment& env) {
    const auto sales = input(env).key_by(&Sale::key);
    return sales.as_of_join(sales).drop_late().apply(pair_of);
  };
  expect_pairs(join, expected);
}

TEST_F(WideDisorder, IntoSlidingSums) {
  std::map<std::int64_t, std::int64_t> sums;
  for (const auto& [time, value] : by_time()) {
    for (std::int64_t later = 1; later <= 5; ++later) sums[time.time_since_epoch().count() + later] += value;
  }
  const auto windows = [this](Environment& env) {
    return input(env)
        .key_by(&Sale::key)
        .window(sliding(5ms, 1ms))
        .drop_late()
        .with_bounds()
        .sum(&Sale::value)
        .map([](auto each) { return Pair(each.end.time_since_epoch().count(), each.value.value); });
  };
  expect_pairs(windows, {sums.begin(), sums.end()});
}

TEST_F(WideDisorder, IntoWindowsWithATrigger) {
  std::map<std::int64_t, std::int64_t> sums;
  for (const auto& [time, value] : by_time()) sums[time.time_since_epoch().count() + 1] += value;
  const auto windows = [this](Environment& env) {
    const auto triggered = input(env).key_by(&Sale::key).window(tumbling(1ms)).trigger(EarlyTrigger(1ms));
    return triggered.drop_late().with_bounds().sum(&Sale::value).map([](auto each) {
      return Pair(each.end.time_since_epoch().count(), each.value.value);
    });
  };
  expect_pairs(windows, {sums.begin(), sums.end()});
}

/// Counts how often records are moved, which unlike time is the same in every run.
struct Counted {
  explicit Counted(std::int64_t number) : time(number) {}
  Counted(const Counted&) = default;
  Counted(Counted&& other) noexcept : time(other.time) { ++moves; }
  Counted& operator=(const Counted&) = default;
  Counted& operator=(Counted&& other) noexcept {
    time = other.time;
    ++moves;
    return *this;
  }
  ~Counted() = default;

  static inline std::atomic<std::int64_t> moves = 0;  // NOLINT(*-non-const-global-variables)
  std::int64_t time;
};

auto counted_records(Environment& env, const std::vector<std::int64_t>& times) {
  return env.from_collection(times)
      .with_event_time([](std::int64_t time) { return Timestamp(Duration(time)); }, out_of_order_by(1h))
      .map([](std::int64_t time) { return Counted(time); })
      .key_by([](const Counted& /*record*/) { return 0; });
}

void expect_linear_moves(const std::function<void(Environment&, std::size_t)>& run) {
  const auto moves_for = [&](std::size_t records) {
    Environment env;
    Counted::moves = 0;
    run(env.set_parallelism(1), records);
    return Counted::moves.load();
  };
  const std::int64_t few = moves_for(2000);
  EXPECT_LT(moves_for(10'000), 7 * few);
}

TEST(Growth, AJoinMovesAShuffledRecordOnlyAFewTimes) {
  expect_linear_moves([](Environment& env, std::size_t records) {
    const auto keyed = counted_records(env, shuffled_numbers(records, records, 2));
    const auto pairs = keyed.as_of_join(keyed).apply([](const Counted& left, const Counted&) { return left.time; });
    EXPECT_EQ(results(env, pairs), first_numbers(records));
  });
}

TEST(Growth, ASessionThatIsReadNewestFirstMovesARecordOnlyAFewTimes) {
  expect_linear_moves([](Environment& env, std::size_t records) {
    // Every other record starts a session, which the next joins to the front of the long one.
    std::vector<std::int64_t> times = first_numbers(records + 1);
    std::ranges::reverse(times);
    for (std::size_t index = 1; index < records; index += 2) std::swap(times[index], times[index + 1]);
    const auto list = [](int /*key*/, std::span<const Counted> session, auto& out) {
      for (const Counted& record : session) out.emit(record.time);
    };
    const auto listed = results(env, counted_records(env, times).window(session(1ms)).process<std::int64_t>(list));
    // Sessions are joined end to end, and the record that joins them comes last.
    std::vector<std::int64_t> expected;
    for (std::size_t time = 0; time <= records; time += 2) expected.push_back(static_cast<std::int64_t>(time));
    std::ranges::copy_if(times, std::back_inserter(expected), [](std::int64_t time) { return time % 2 == 1; });
    EXPECT_TRUE(listed == expected);
  });
}

}  // namespace
}  // namespace millrace::test
