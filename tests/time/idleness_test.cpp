#include "support/events.hpp"

#include <atomic>
#include <future>

namespace millrace::test {
namespace {

class IdleInputs : public testing::Test {
 protected:
  using Input = TestHarness::Input<Event>;

  static void push(const Input& input, std::int64_t time) { input.push({0, at(time), 1}); }
  static DataStream<Event> timed(const Input& input) {
    return input.with_event_time(&Event::time, ascending().idle_after(1s));
  }

  TestHarness harness{at(1'000'000)};
  Input first = harness.input<Event>();
  Input second = harness.input<Event>();
  Input third = harness.input<Event>();
};

TEST_F(IdleInputs, CountAgainForATimeoutWhenOneWakes) {
  const auto out = harness.output(timed(first).union_with(timed(second)).union_with(timed(third)));
  for (const Input& input : {first, second, third}) push(input, 10);
  harness.advance_clock(1s);
  push(first, 500);
  EXPECT_EQ(out.watermark(), at(9));
  harness.advance_clock(999ms);
  push(first, 600);
  push(second, 100);
  EXPECT_EQ(out.watermark(), at(9));
  harness.advance_clock(1ms);
  EXPECT_EQ(out.watermark(), at(99));
}

TEST_F(IdleInputs, CountOnIfTheyFallIdleJustAfterOneWakes) {
  // The third input stays out of it, so that no other is idle when the first wakes.
  const auto out = harness.output(timed(first).union_with(timed(second)));
  third.discard();
  harness.advance_clock(10ms);
  push(second, 10);
  harness.advance_clock(999ms);
  push(first, 500);
  harness.advance_clock(1ms);
  EXPECT_EQ(out.watermark(), at(9));
  harness.advance_clock(999ms);
  EXPECT_EQ(out.watermark(), at(499));
}

TEST_F(IdleInputs, ThatWakeInTurnDoNotKeepADeadOneCounting) {
  const auto out = harness.output(timed(first).union_with(timed(second)).union_with(timed(third)));
  harness.advance_clock(1s);
  for (int round = 1; round <= 10; ++round) {
    push(round % 2 == 0 ? first : second, std::int64_t{100} * round);
    harness.advance_clock(600ms);
  }
  EXPECT_GE(out.watermark(), at(699));
}

/// Emits the times that the test has scripted for the present step, and then marks itself idle.
struct MarksIdle {
  InputStatus operator()(SourceContext<std::int64_t>& out) {
    if (done == step->load()) return InputStatus::nothing_available;
    for (const std::int64_t time : script.at(done++)) {
      out.emit_at(at(time), time);
      out.emit_watermark(at(time));
    }
    out.mark_idle();
    return InputStatus::nothing_available;
  }

  std::vector<std::vector<std::int64_t>> script;
  const std::atomic<std::size_t>* step;
  std::size_t done = 0;
};

MILLRACE_TEST_EVERY_SHAPE(Idle);

TEST_P(Idle, SourcesThatMarkThemselvesIdleCountAgainWhenOneWakes) {
  const auto clock = std::make_shared<ManualClock>(at(1'000'000));
  std::atomic<std::size_t> quick_step = 1;
  std::atomic<std::size_t> slow_step = 1;
  const auto sums = env.set_clock(clock)
                        .from_timed_source<std::int64_t>(MarksIdle{{{1}, {2, 95}}, &quick_step})
                        .name("quick")
                        .union_with(env.from_timed_source<std::int64_t>(MarksIdle{{{3}, {4}}, &slow_step}))
                        .window_all(tumbling(10ms))
                        .drop_late()
                        .sum()
                        .pull();
  const Job job = env.execute_async();
  const auto await = [&](std::uint64_t records) {
    EXPECT_TRUE(eventually([&] { return job.metrics().records_read == records; }));
    wait_until_stalled([&] { return job.metrics().at("sum").records_in(); });
  };
  await(2);
  ++quick_step;
  await(4);
  ++slow_step;
  await(5);
  clock->advance(1s);
  EXPECT_EQ(sums.next(), 10);
}

/// Emits a time once, and hands the test its reporter.
struct LosesItsServer {
  void open(RuntimeContext& context) const { reporter->set_value(context.trouble()); }
  InputStatus operator()(SourceContext<std::int64_t>& out) {
    if (!std::exchange(has_emitted, true)) out.emit(1);
    return InputStatus::nothing_available;
  }

  std::promise<TroubleReporter>* reporter;
  bool has_emitted = false;
};

TEST(Idleness, ASourceInTroubleIsNotIdle) {
  Environment env;
  const auto clock = std::make_shared<ManualClock>(at(1'000'000));
  std::promise<TroubleReporter> opened;
  env.set_clock(clock)
      .from_source<std::int64_t>(LosesItsServer{&opened})
      .with_event_time(at, ascending().advance_when_idle(1s))
      .window_all(tumbling(1h))
      .drop_late()
      .count()
      .discard();
  const Job job = env.execute_async();
  const TroubleReporter trouble = opened.get_future().get();
  const auto watermark = [&] { return job.metrics().at("count").watermark; };
  ASSERT_TRUE(eventually([&] { return watermark() == at(0); }));
  trouble.report("the server is down");
  clock->advance(6s);
  wait_until_stalled([&] { return job.metrics().records_read; });
  EXPECT_EQ(watermark(), at(0));
  trouble.clear();
  clock->advance(2s);
  EXPECT_TRUE(eventually([&] { return watermark() == at(2000); }));
}

}  // namespace
}  // namespace millrace::test
