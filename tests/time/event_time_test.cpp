#include "support/events.hpp"

#include <thread>

namespace millrace::test {
namespace {

class Watermark : public testing::Test {
 protected:
  using Input = TestHarness::Input<Event>;

  static void push(const Input& input, std::int64_t time) { input.push({0, at(time), 1}); }

  TestHarness harness{at(1'000'000)};
  Input first = harness.input<Event>();
};

TEST_F(Watermark, TrailsTheLatestTime) {
  const auto out = harness.output(first.with_event_time(&Event::time, out_of_order_by(10ms)));
  for (const int time : {50, 100, 70}) push(first, time);
  EXPECT_EQ(out.watermark(), at(89));
}

TEST_F(Watermark, IsNotAwaitedFromASourceThatHasNone) {
  const Folder folder;
  Environment env;
  env.read_lines(folder.write("in.txt", "a\n"))
      .with_event_time([](const std::string& /*line*/) { return at(0); }, source_watermarks())
      .discard();
  EXPECT_THAT(error_of(env), HasSubstr("emits none"));
}

TEST_F(Watermark, ATimedInputOfTheHarnessNeedsTimes) {
  EXPECT_THAT(error_of([&] { harness.timed_input<int>().push(1); }), HasSubstr("needs a time"));
}

TEST_F(Watermark, MayComeFromTheUsersGenerator) {
  const auto on_even = [](const Event& /*event*/, Timestamp time) {
    return millis_of(time) % 2 == 0 ? std::optional(time) : std::nullopt;
  };
  const auto out = harness.output(first.with_event_time(&Event::time, generated_by(on_even)));
  for (const int time : {4, 7, 2}) push(first, time);
  EXPECT_EQ(out.watermark(), at(4));
}

TEST_F(Watermark, AQuietInputHoldsTimeBackUntilItIsIdle) {
  const Input second = harness.input<Event>();
  const auto out = harness.output(first.with_event_time(&Event::time, ascending())
                                      .union_with(second.with_event_time(&Event::time, ascending().idle_after(1s))));
  push(second, 10);
  push(first, 100);
  harness.advance_clock(999ms);
  EXPECT_EQ(out.watermark(), at(9));
  harness.advance_clock(1ms);
  EXPECT_EQ(out.watermark(), at(99));
  push(second, 120);
  push(first, 200);
  EXPECT_EQ(out.watermark(), at(119));
}

TEST_F(Watermark, OneInputEndingWhileTheOtherIsIdleIsNotTheEndOfTime) {
  const Input second = harness.input<Event>();
  const auto out = harness.output(first.with_event_time(&Event::time, ascending())
                                      .union_with(second.with_event_time(&Event::time, ascending().idle_after(1s))));
  push(second, 10);
  harness.advance_clock(1s);
  first.close();
  EXPECT_EQ(out.watermark(), at(9));
  harness.finish();
  EXPECT_EQ(out.watermark(), Timestamp::max());
}

TEST_F(Watermark, CanFollowTheClockWhenAllIsQuiet) {
  const auto counts = harness.output(
      first.with_event_time(&Event::time, ascending().advance_when_idle(1s)).window_all(tumbling(5s)).count());
  push(first, 1000);
  harness.advance_clock(3s);
  EXPECT_THAT(counts.take(), IsEmpty());
  harness.advance_clock(1s);
  EXPECT_THAT(counts.take(), ElementsAre(1));
}

TEST_F(Watermark, ARecordFarInTheFutureIsMalformed) {
  const OutputTag<DeadLetter> tag("wild");
  const auto timed = first.with_event_time(&Event::time, ascending()).malformed_to(tag);
  const auto out = harness.output(timed);
  const auto wild = harness.output(timed.side_output(tag).map(&DeadLetter::reason));
  push(first, 5);
  push(first, millis_of(harness.now() + 25h));
  EXPECT_THAT(wild.take(), ElementsAre(HasSubstr("max_ahead")));
  EXPECT_EQ(out.take().size(), 1);
  EXPECT_EQ(out.watermark(), at(4));
}

TEST(EventTime, IsRefusedOnceOrderIsLost) {
  Environment first;
  numbers(first, 1).key_by(std::identity{}).sum().with_event_time(at, ascending()).discard();
  EXPECT_THAT(error_of(first), HasSubstr("comes after a key_by, a union or a rebalance"));
  Environment second;
  numbers(second, 1).union_with(numbers(second, 1)).with_event_time(at, ascending()).discard();
  EXPECT_THAT(error_of(second), HasSubstr("comes after a key_by, a union or a rebalance"));
}

TEST(EventTime, WarnsWhenMostRecordsAreLate) {
  Environment env;
  numbers(env.set_parallelism(1), 1000)
      .map(std::negate{})
      .with_event_time(at, ascending())
      .window_all(tumbling(1ms))
      .drop_late()
      .count()
      .discard();
  testing::internal::CaptureStderr();
  env.execute();
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("most records are late"));
}

MILLRACE_TEST_EVERY_SHAPE(Timed);

TEST_P(Timed, SkippingWildRecordsSparesTheOthers) {
  const auto wild_at_times = [](std::int64_t n) { return n % 7 == 0 ? Timestamp::max() : at(n); };
  const auto counts = numbers(env.set_log_level(LogLevel::error), 1400)
                          .with_event_time(wild_at_times, ascending())
                          .skip_malformed()
                          .window_all(tumbling(700ms))
                          .count();
  EXPECT_THAT(results(env, counts), ElementsAre(600, 600));
}

TEST_P(Timed, EachFileCanHaveItsOwnWatermark) {
  const Folder folder;
  folder.write("a", "1\n25\n2\n");
  folder.write("b", "3\n26\n");
  const auto sums = env.read_json_lines<std::int64_t>(folder.path())
                        .with_event_time(at, ascending().per_file())
                        .window_all(tumbling(10ms))
                        .drop_late()
                        .sum();
  EXPECT_THAT(results(env, sums), ElementsAre(4, 51));
}

TEST_P(Timed, APushSourceCanGiveItsOwnWatermarksThroughAsyncCalls) {
  const PushSource<std::int64_t> source;
  const auto echo = [](std::int64_t n, const AsyncResult<std::int64_t>& result) { result.run([n] { return n; }); };
  const auto sums = env.from_source(source)
                        .with_event_time(at, source_watermarks())
                        .map_async<std::int64_t>(echo)
                        .window_all(tumbling(10ms))
                        .drop_late()
                        .sum()
                        .pull();
  const Job job = env.execute_async();
  source.push_all({50, 3, 4});
  source.push_watermark(at(9));
  EXPECT_EQ(sums.next(), 7);
  job.stop();
  EXPECT_EQ(sums.next(), std::nullopt);
}

TEST_P(Timed, AnIdleTimeoutWorksWhileTheSourceIsStuckInARead) {
  const Folder folder;
  const auto times = env.read_json_lines<std::int64_t>(Files(folder.write("log", "1\n")).follow());
  const auto counts = times.with_event_time(at, ascending().advance_when_idle(20ms))
                          .window_all(tumbling(50ms))
                          .drop_late()
                          .count()
                          .pull();
  const Job job = env.execute_async();
  EXPECT_EQ(counts.next(), 1);
}

TEST_P(Timed, AnInputThatRunsAheadIsHeldBack) {
  const PushSource<std::int64_t> slow;
  const auto watermarks = ascending().max_drift(100ms);
  slow.push(0);
  numbers(env, 1'000'000'000)
      .name("fast")
      .with_event_time(at, watermarks)
      .union_with(env.from_source(slow).with_event_time(at, watermarks))
      .discard();
  const Job job = env.execute_async();
  const auto read = [&] { return job.metrics().at("fast").records_out(); };
  wait_until_stalled(read);
  const std::uint64_t held_at = read();
  slow.push(static_cast<std::int64_t>(held_at) + 500);
  EXPECT_TRUE(eventually([&] { return read() > held_at + 500; }));
  wait_until_stalled(read);
  EXPECT_LT(read(), 1'000'000);
}

TEST(Idleness, TimeSpentHeldUpDoesNotCount) {
  Environment env;
  const PushSource<std::int64_t> source;
  const auto timed = env.set_parallelism(1).from_source(source).map([](std::int64_t n) {
    if (n == 2) std::this_thread::sleep_for(1500ms);
    return n;
  });
  auto counts = timed.with_event_time(at, ascending().advance_when_idle(600ms))
                    .window_all(tumbling(10ms))
                    .drop_late()
                    .count()
                    .collect();
  source.push_all({1, 2});
  source.close();
  env.execute();
  EXPECT_THAT(counts.take(), ElementsAre(2));
}

}  // namespace
}  // namespace millrace::test
