#include "support/events.hpp"

#include <random>
#include <set>

namespace millrace::test {
namespace {

using State = Harnessed;
using Context = KeyedProcessContext<int, std::string>;

TEST_F(State, ExpiresAndFreesItsMemoryThoughTheKeyNeverReturns) {
  const auto token = std::make_shared<int>();
  keyed()
      .process<std::string>([&token](const Event& /*event*/, Context& context) {
        ValueState<std::shared_ptr<int>>(context, "held", Ttl{1s}).update(token);
      })
      .discard();
  push(1, 0);
  harness.advance_clock(600ms);
  push(1, 0);
  push(2, 0);
  harness.advance_clock(999ms);
  EXPECT_EQ(token.use_count(), 3);
  harness.advance_clock(1ms);
  EXPECT_EQ(token.use_count(), 1);
}

TEST_F(State, ListElementsAndMapEntriesExpireOneByOne) {
  const auto seen = harness.output(keyed().process<std::string>([](const Event& event, Context& context) {
    const Ttl ttl{10ms, TimeDomain::event};
    const ListState<std::int64_t> list(context, "list", ttl);
    const MapState<std::int64_t, bool> map(context, "map", ttl);
    list.add(event.value);
    map.put(event.value, true);
    context.emit(fmt::format("{} {}", list.get().size(), map.entries().size()));
  }));
  push(1, 0, 7);
  push(1, 1, 8);
  push(1, 5, 7);
  input.push_watermark(at(11));
  push(1, 12, 9);
  EXPECT_THAT(seen.take(), ElementsAre("1 1", "2 2", "3 2", "2 2"));
}

TEST(StateHandles, OfOneNameMustAgreeOnTheTtl) {
  struct Last {
    static int create_accumulator() { return 0; }
    static void add(int value, int& last) { last = value; }
    static int get_result(int last) { return last; }
  };
  using Lifetime = std::optional<Ttl>;
  using MakeHandle = void (*)(Context&, Lifetime);
  const auto error_with = [](MakeHandle make, Lifetime first, Lifetime second) {
    TestHarness harness;
    const auto input = harness.timed_input<int>();
    input.key_by(std::identity{})
        .process<std::string>([=](int key, Context& context) { make(context, key == 1 ? first : second); })
        .discard();
    input.push(1, at(0));
    return error_of([&] { input.push(2, at(0)); });
  };
  for (const MakeHandle make : std::initializer_list<MakeHandle>{
           [](Context& context, Lifetime ttl) { ValueState<int>(context, "s", ttl).clear(); },
           [](Context& context, Lifetime ttl) { ListState<int>(context, "s", ttl).clear(); },
           [](Context& context, Lifetime ttl) { MapState<int, int>(context, "s", ttl).clear(); },
           [](Context& context, Lifetime ttl) { ReducingState<int>(context, "s", std::plus{}, ttl).clear(); },
           [](Context& context, Lifetime ttl) { AggregatingState<int, Last>(context, "s", {}, ttl).clear(); }}) {
    EXPECT_EQ(error_with(make, Ttl{1s}, Ttl{1000ms}), "no error");
    EXPECT_THAT(error_with(make, Ttl{1s}, Ttl{2s}),
                HasSubstr("state \"s\" has a Ttl of 1000 ms in processing time, and another handle of that name has a "
                          "Ttl of 2000 ms"));
    EXPECT_THAT(error_with(make, Ttl{1s}, Ttl{1s, TimeDomain::event}), HasSubstr("1000 ms in event time"));
    EXPECT_THAT(error_with(make, std::nullopt, Ttl{1s}), HasSubstr("\"s\" has no Ttl"));
    EXPECT_EQ(error_with(make, Ttl{1s}, std::nullopt), "no error");
  }
}

TEST_F(State, ProcessingTimeTimersFollowTheClock) {
  struct Remind {
    void operator()(const Event& event, Context& context) const {
      const Timestamp due = context.current_processing_time() + Duration(std::abs(event.value));
      event.value > 0 ? context.register_processing_time_timer(due) : context.delete_processing_time_timer(due);
    }
    static void on_timer(Timestamp time, Context& context) {
      context.emit(
          fmt::format("{} {} {}", context.key(), millis_of(time), context.time_domain() == TimeDomain::processing));
    }
  };
  const auto fired = harness.output(keyed().process<std::string>(Remind{}));
  for (const int delay : {30, 10, 20, 10, -20, 99}) push(1, 0, delay);
  harness.advance_clock(30ms);
  harness.finish();
  EXPECT_THAT(fired.take(), ElementsAre("1 1000010 true", "1 1000030 true"));
}

TEST_F(State, DistinctForgetsAKeyAfterItsTtl) {
  const auto firsts = harness.output(keyed().distinct(Ttl{10ms, TimeDomain::event}).map(&Event::value));
  push(1, 0, 1);
  push(1, 5, 2);
  push(2, 6, 3);
  input.push_watermark(at(10));
  push(1, 11, 4);
  push(2, 12, 5);
  EXPECT_THAT(firsts.take(), ElementsAre(1, 3, 4));
}

TEST_F(State, ATimerWithNothingToCallIsAnError) {
  keyed()
      .process<std::string>([](const Event& event, Context& context) { context.register_event_time_timer(event.time); })
      .discard();
  EXPECT_THAT(error_of([&] { push(1, 0); }), HasSubstr("no member on_timer"));
}

TEST_F(State, BroadcastStateCannotBeChangedForOneKey) {
  const auto write = [](const Event& /*event*/, Context& context) {
    BroadcastState<int, int>(context, "rules").put(1, 1);
  };
  const Input rules = harness.input<Event>();
  keyed().connect(rules.broadcast()).process<std::string>(write, write).discard();
  rules.push({});
  EXPECT_THAT(error_of([&] { push(1, 0); }), HasSubstr("only for a broadcast record"));
}

TEST(StateLimit, StopsTheJobAndNamesTheOperator) {
  for (const bool one_key : {false, true}) {
    Environment env;
    const auto keyed =
        numbers(env.set_state_limit(4 << 20), kEndless).key_by([one_key](std::int64_t n) { return one_key ? 0 : n; });
    keyed
        .process<int>([](std::int64_t /*n*/, auto& context) {
          ListState<std::string>(context, "all").add(std::string(100, 'x'));
        })
        .name("hoard")
        .discard();
    EXPECT_THAT(error_of(env), HasSubstr("passed its limit of 4194304 bytes, and operator \"hoard\" holds"));
  }
}

TEST(StateLimit, HoldsForStateThatOnlyTimersAddTo) {
  struct Hoard {
    void operator()(int /*n*/, Context& context) const {
      context.register_processing_time_timer(context.current_processing_time() + 1s);
    }
    static void on_timer(Timestamp /*time*/, Context& context) {
      ValueState<std::string>(context, "all").update(std::string(2 << 20, 'x'));
    }
  };
  const auto clock = std::make_shared<ManualClock>();
  const PushSource<int> source;
  Environment env;
  const auto input = env.set_parallelism(1).set_clock(clock).set_state_limit(1 << 20).from_source(source);
  input.key_by(std::identity{}).process<std::string>(Hoard{}).discard();
  const Job job = env.execute_async();
  source.push(1);
  ASSERT_TRUE(eventually([&] { return job.metrics().at("process").keys() == 1; }));
  clock->advance(1s);
  EXPECT_THAT(error_of([&] { job.wait(); }), HasSubstr("passed its limit"));
}

TEST(KeyedState, KeysThatComeAndGoAsTheTableGrowsAreNeverMixedUp) {
  std::mt19937 random(5);
  std::vector<std::uint32_t> keys;
  std::vector<char> expected;
  std::set<std::uint32_t> present;
  for (std::uint32_t step = 1; step < 60'000; ++step) {
    const std::uint32_t key = keys.emplace_back(random() % step);
    expected.push_back(present.insert(key).second ? 'n' : 'y');
    if (expected.back() == 'y') present.erase(key);
  }
  Environment env;
  const auto toggled = env.set_parallelism(1)
                           .from_collection(keys)
                           .key_by(std::identity{})
                           .process<char>([](std::uint32_t key, auto& context) {
                             const ValueState<std::uint32_t> own(context, "own");
                             context.emit(own.value() == key ? 'y' : 'n');
                             own.empty() ? own.update(key) : own.clear();
                           });
  EXPECT_TRUE(results(env, toggled) == expected);
}

TEST(MapStates, MatchAPlainMapThroughPutsRemovalsAndClears) {
  Environment env;
  std::atomic<int> wrong = 0;
  const auto check = [&wrong, model = std::map<std::int64_t, std::map<int, std::int64_t>>(), random = std::mt19937(1)](
                         std::int64_t n, KeyedProcessContext<std::int64_t, int>& context) mutable {
    const MapState<int, std::int64_t> state(context, "map");
    auto& expected = model[context.key()];
    const auto slot = static_cast<int>(random() % 12);
    const std::int64_t* const found = state.get(slot);
    wrong += (found != nullptr ? *found : -1) == (expected.contains(slot) ? expected[slot] : -1) ? 0 : 1;
    if (const auto choice = random() % 400; choice == 0) {
      state.clear();
      expected.clear();
    } else if (choice < 3) {
      state.remove(slot);
      expected.erase(slot);
    } else {
      state.put(slot, expected[slot] = n);
    }
  };
  numbers(env, 30'000).key_by([](std::int64_t n) { return n % 20; }).process<int>(check).discard();
  EXPECT_EQ(env.execute().at("process").records_in(), 30'000);
  EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace millrace::test
