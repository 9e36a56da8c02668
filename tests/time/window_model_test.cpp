// Windows on seeded random inputs, against a model that tries every window for every record.

#include "support/events.hpp"

#include <map>
#include <random>

namespace millrace::test {
namespace {

using Result = std::tuple<int, std::int64_t, std::int64_t, Event>;  // Key, start, end, aggregate.

struct Scenario {
  explicit Scenario(unsigned seed) : random(seed) {
    for (std::vector<Event>& input : inputs) {
      std::int64_t now = -500;
      input.resize(below(300));
      for (Event& event : input) {
        now += below(12);
        event = {static_cast<int>(below(4)), at(now - (below(5) == 0 ? below(90) : 0)), below(4)};
      }
    }
  }

  std::uint32_t below(std::uint32_t limit) { return static_cast<std::uint32_t>(random() % limit); }

  /// Calls `visit(event, watermark)` for each record, with the watermark that the records before it in its input made.
  void replay(const std::function<void(const Event&, std::int64_t)>& visit) const {
    for (const std::vector<Event>& input : inputs) {
      std::int64_t watermark = INT32_MIN;
      for (const Event& event : input) {
        visit(event, watermark);
        watermark = std::max(watermark, millis_of(event.time) - disorder - 1);
      }
    }
  }

  DataStream<Event> describe(Environment& env) {
    env.set_log_level(LogLevel::error).set_parallelism(std::array{1, 2, 3, 8}[below(4)]);
    env.set_tuning({.batch_records = std::array{1U, 3U, 2048U}[below(3)],
                    .turn_records = std::array{1U, 7U, 500U}[below(3)],
                    .queue_batches = 2});
    const auto timed = [&](const std::vector<Event>& input) {
      const auto stream = env.from_collection(input).with_event_time(&Event::time, out_of_order_by(Duration(disorder)));
      return below(3) == 0
                 ? stream.filter([](const Event&) { return true; }).set_parallelism(static_cast<int>(1 + below(3)))
                 : stream;
    };
    const DataStream<Event> all = inputs.size() == 1 ? timed(inputs[0]) : timed(inputs[0]).union_with(timed(inputs[1]));
    const std::uint32_t route = below(4);
    if (route == 0) return all.key_by(&Event::key).map(std::identity{});
    return route == 1 ? all.map(std::identity{}) : all;
  }

  std::mt19937 random;
  std::int64_t size = 1 + below(60);
  std::int64_t slide = below(3) == 0 ? size : 1 + below(40);
  std::int64_t offset = static_cast<std::int64_t>(below(20)) - 10;
  std::int64_t disorder = below(30);
  std::vector<std::vector<Event>> inputs{1 + below(2)};
};

struct Answer {
  std::vector<Result> results;
  std::vector<Event> late;

  void sort() {
    std::ranges::sort(results);
    std::ranges::sort(late);
  }
};

using Fold = Event (*)(const Event&, const Event&);

Answer model(const Scenario& scenario, Fold fold) {
  Answer answer;
  std::map<std::pair<int, std::int64_t>, Event> windows;
  scenario.replay([&](const Event& event, std::int64_t watermark) {
    const std::int64_t time = millis_of(event.time);
    bool accepted = false;
    for (std::int64_t start = time - scenario.size + 1; start <= time; ++start) {
      if ((start - scenario.offset) % scenario.slide != 0 || start + scenario.size - 1 <= watermark) continue;
      const auto [window, is_new] = windows.try_emplace({event.key, start}, event);
      if (!is_new) window->second = fold(window->second, event);
      accepted = true;
    }
    if (!accepted && time <= watermark) answer.late.push_back(event);
  });
  for (const auto& [place, value] : windows)
    answer.results.emplace_back(place.first, place.second, place.second + scenario.size, value);
  return answer;
}

/// `aggregate` is given the windows, with bounds. It must do what `fold` does.
void check(unsigned seed, Fold fold, auto aggregate) {
  SCOPED_TRACE(testing::Message() << "seed " << seed);
  Scenario scenario(seed);
  Environment env;
  const OutputTag<Event> tag("late");
  const bool diverts = seed % 3 == 0;
  const auto windows =
      scenario.describe(env)
          .key_by(&Event::key)
          .window(sliding(Duration(scenario.size), Duration(scenario.slide), Duration(scenario.offset)));
  const DataStream<Windowed<int, Event>> stream =
      aggregate((diverts ? windows.late_to(tag) : windows.drop_late()).with_bounds()).name("window");
  auto results = stream
                     .map([](const auto& window) {
                       return Result(window.key, millis_of(window.start), millis_of(window.end), window.value);
                     })
                     .collect();
  auto late = (diverts ? stream.side_output(tag) : env.from_collection(std::vector<Event>{})).collect();
  const std::uint64_t counted = env.execute().at("window").late();

  Answer expected = model(scenario, fold);
  Answer actual{results.take(), late.take()};
  for (Answer* answer : {&expected, &actual}) {
    // Which of two inputs' records came first is a matter of chance.
    for (Result& result : answer->results)
      std::get<Event>(result).time = scenario.inputs.size() == 1 ? std::get<Event>(result).time : at(0);
    answer->sort();
  }
  ASSERT_TRUE(actual.results == expected.results);
  ASSERT_EQ(counted, expected.late.size());
  ASSERT_TRUE(!diverts || actual.late == expected.late);
}

Event add_values(const Event& a, const Event& b) { return {a.key, a.time, a.value + b.value}; }

TEST(WindowModel, Sum) {
  for (unsigned seed = 0; seed < 150 && !HasFailure(); ++seed)
    check(seed, add_values, [](const auto& windows) { return windows.sum(&Event::value); });
}

TEST(WindowModel, MaxByWithTies) {
  for (unsigned seed = 200; seed < 300 && !HasFailure(); ++seed) {
    const Fold first = [](const Event& a, const Event& b) { return b.value > a.value ? b : a; };
    const Fold last = [](const Event& a, const Event& b) { return b.value >= a.value ? b : a; };
    check(seed, seed % 2 == 0 ? first : last, [seed](const auto& windows) {
      return windows.max_by(&Event::value, seed % 2 == 0 ? OnTie::keep_first : OnTie::keep_last);
    });
  }
}

TEST(WindowModel, TheUsersReduce) {
  for (unsigned seed = 400; seed < 500 && !HasFailure(); ++seed)
    check(seed, add_values, [](const auto& windows) { return windows.reduce(add_values); });
}

/// Its result depends on the order of the records. Windows never share an accumulator that holds a pointer.
template <class Total>
struct Digest {
  Total create_accumulator() const {
    if constexpr (std::integral<Total>) {
      return 0;
    } else {
      return std::make_shared<std::uint64_t>();
    }
  }
  void add(const Event& event, Total& total) const {
    number(total) = number(total) * 31 + static_cast<std::uint64_t>(millis_of(event.time));
  }
  std::uint64_t get_result(const Total& total) const { return number(total); }

  static auto& number(std::integral auto& total) { return total; }
  static std::uint64_t& number(const std::shared_ptr<std::uint64_t>& total) { return *total; }
};

TEST(WindowModel, SlidingWindowsThatShareStatesFireAndUpdateLikeThoseThatDoNot) {
  using Firing = std::tuple<int, Timestamp, bool, std::uint64_t>;
  for (unsigned seed = 500; seed < 560 && !HasFailure(); ++seed) {
    const auto firings = [seed](auto digest) {
      Scenario scenario(seed);
      scenario.inputs.resize(1);
      Environment env;
      const auto windows = scenario.describe(env)
                               .key_by(&Event::key)
                               .window(sliding(Duration(scenario.size), Duration(1 + scenario.slide / 8)))
                               .allowed_lateness(Duration(seed % 3 * 20))
                               .drop_late()
                               .with_bounds();
      env.set_parallelism(1);  // Otherwise it is a matter of chance whether a record comes before a window has fired.
      std::vector<Firing> all = results(env, windows.aggregate(digest).map([](const auto& each) {
        return Firing(each.key, each.end, each.is_update, each.value);
      }));
      std::ranges::stable_sort(all, {}, [](const Firing& firing) { return std::get<int>(firing); });
      return all;
    };
    ASSERT_TRUE(firings(Digest<std::uint64_t>()) == firings(Digest<std::shared_ptr<std::uint64_t>>()))
        << "seed " << seed;
  }
}

TEST(WindowModel, ARecordInTensOfThousandsOfWindowsIsReducedOnceForAllThatHaveTheSameRecords) {
  Environment env;
  const auto calls = std::make_shared<std::atomic<int>>();
  const auto counting = [calls](const Event& a, const Event& b) {
    ++*calls;
    return add_values(a, b);
  };
  const auto sums = env.from_elements(Event{1, at(0), 1}, Event{1, at(10'000), 2}, Event{1, at(20'000), 4})
                        .with_event_time(&Event::time, ascending())
                        .key_by(&Event::key)
                        .window(sliding(24h, 1s))
                        .reduce(counting);
  std::map<std::int64_t, int> windows_by_sum;
  for (const Event& sum : results(env, sums)) ++windows_by_sum[sum.value];
  EXPECT_EQ(windows_by_sum, (std::map<std::int64_t, int>{{1, 10}, {3, 10}, {7, 86'380}, {6, 10}, {4, 10}}));
  EXPECT_LE(*calls, 3);
}

TEST(WindowModel, EachOutputOfAFlatMapHasTheTimeOfItsOwnRecord) {
  Environment env;
  const auto copies =
      env.set_parallelism(1)
          .generate(3000, [](std::uint64_t n) { return static_cast<std::int64_t>(n); })
          .with_event_time([](std::int64_t n) { return at(n); }, ascending())
          .flat_map<std::int64_t>([](std::int64_t n, auto& out) {
            for (int left = std::array{2, 0, 1}.at(static_cast<std::size_t>(n % 3)); left > 0; --left) out.emit(n);
          })
          .process<bool>([](std::int64_t n, auto& context) { context.emit(context.timestamp() == at(n)); });
  EXPECT_EQ(results(env, copies), std::vector(3000, true));
}

TEST(WindowModel, Sessions) {
  using Session = std::tuple<int, std::int64_t, std::int64_t, std::int64_t>;  // Key, start, end, count.
  for (unsigned seed = 600; seed < 700 && !HasFailure(); ++seed) {
    Scenario scenario(seed);
    scenario.inputs.resize(1);
    std::vector<Session> expected;
    scenario.replay([&](const Event& event, std::int64_t watermark) {
      Session merged(event.key, millis_of(event.time), millis_of(event.time) + scenario.size, 1);
      auto& [key, start, end, count] = merged;
      std::erase_if(expected, [&](const Session& other) {
        const auto [other_key, other_start, other_end, other_count] = other;
        if (other_key != key || other_end - 1 <= watermark || other_start > end || other_end < start) return false;
        merged = {key, std::min(start, other_start), std::max(end, other_end), count + other_count};
        return true;
      });
      if (end - 1 > watermark) expected.push_back(merged);
    });
    Environment env;
    const auto sessions = scenario.describe(env)
                              .key_by(&Event::key)
                              .window(session(Duration(scenario.size)))
                              .drop_late()
                              .with_bounds()
                              .count();
    std::vector<Session> actual = results(env, sessions.map([](const auto& each) {
      return Session(each.key, millis_of(each.start), millis_of(each.end), each.value);
    }));
    std::ranges::sort(actual);
    std::ranges::sort(expected);
    ASSERT_EQ(actual, expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace millrace::test
