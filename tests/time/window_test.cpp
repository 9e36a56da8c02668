#include "support/events.hpp"

namespace millrace::test {
namespace {

using Window = Harnessed;

TEST_F(Window, FiresWhenTheWatermarkReachesItsLastMillisecond) {
  const auto counts = windows(keyed().window(tumbling(10ms)).with_bounds().count());
  push(7, -1);
  push(7, 0);
  push(7, 9);
  input.push_watermark(at(8));
  EXPECT_THAT(counts.take(), ElementsAre("7 -10 0 1"));
  input.push_watermark(at(9));
  EXPECT_THAT(counts.take(), ElementsAre("7 0 10 2"));
  EXPECT_EQ(counts.watermark(), at(9));
}

TEST_F(Window, ALateRecordStopsTheJobAndNamesTheWaysOut) {
  keyed().window(tumbling(10ms)).sum(&Event::value).name("total").discard();
  input.push_watermark(at(9));
  EXPECT_THAT(
      error_of([&] { push(7, 5); }),
      AllOf(HasSubstr("\"total\""),
            HasSubstr("its time is 1970-01-01T00:00:00.005Z, and the watermark has reached 1970-01-01T00:00:00.009Z"),
            HasSubstr("allowed_lateness(duration), late_to(tag) or drop_late()")));
}

TEST_F(Window, AllowedLatenessGivesUpdatesAndThenDrops) {
  const auto counts = windows(keyed().window(tumbling(10ms)).allowed_lateness(5ms).drop_late().with_bounds().count());
  push(7, 1);
  input.push_watermark(at(13));
  push(7, 2);
  input.push_watermark(at(14));
  push(7, 3);
  EXPECT_THAT(counts.take(), ElementsAre("7 0 10 1", "7 0 10 2+"));
  EXPECT_EQ(harness.finish().at("count").late(), 1);
}

TEST_F(Window, AnIntegerSumMayOverflowOnTheWayButNotAtTheEnd) {
  const auto sums = harness.output(keyed().window(tumbling(10ms)).sum(&Event::value).map(&Event::value));
  for (const std::int64_t value : {INT64_MAX, 5L, -6L}) push(7, 1, value);
  for (const std::int64_t value : {INT64_MAX, 1L}) push(7, 11, value);
  input.push_watermark(at(9));
  EXPECT_THAT(sums.take(), ElementsAre(INT64_MAX - 1));
  EXPECT_THAT(error_of([&] { harness.finish(); }), HasSubstr("overflows in a window of key \"7\""));
}

TEST_F(Window, ADayInAZoneFollowsItsClocks) {
  using namespace std::chrono;
  const auto hours_long =
      harness.output(keyed().window(daily("Europe/Paris")).with_bounds().count().map([](const auto& day) {
        return to_text(std::pair(day.start, (day.end - day.start) / 1h));
      }));
  for (const sys_days day : {sys_days(2020y / 3 / 29), sys_days(2020y / 10 / 25)}) push(7, millis_of(day + 12h));
  harness.finish();
  EXPECT_THAT(hours_long.take(), ElementsAre("(2020-03-28T23:00:00Z,23)", "(2020-10-24T22:00:00Z,25)"));
}

TEST_F(Window, InProcessingTimeFollowsTheClock) {
  const auto counts = windows(keyed().window(tumbling(100ms).in_processing_time()).with_bounds().count());
  const auto sessions = windows(keyed().window(session(50ms).in_processing_time()).with_bounds().count());
  push(7, 0);
  harness.advance_clock(40ms);
  push(7, 0);
  harness.advance_clock(59ms);
  EXPECT_THAT(counts.take(), IsEmpty());
  EXPECT_THAT(sessions.take(), ElementsAre("7 1000000 1000090 2"));
  harness.advance_clock(1ms);
  EXPECT_THAT(counts.take(), ElementsAre("7 1000000 1000100 2"));
}

TEST_F(Window, AnEarlyTriggerFiresOnTheWay) {
  const auto by_event = windows(keyed().window(tumbling(100ms)).trigger(EarlyTrigger(10ms)).with_bounds().count());
  const auto by_clock =
      windows(keyed().window(session(100ms)).trigger(EarlyTrigger(1s, TimeDomain::processing)).with_bounds().count());
  push(7, 3);
  input.push_watermark(at(50));
  push(7, 60);
  harness.advance_clock(1s);
  harness.finish();
  EXPECT_THAT(by_event.take(), ElementsAre("7 0 100 1", "7 0 100 2+"));
  EXPECT_THAT(by_clock.take(), ElementsAre("7 3 160 2", "7 3 160 2+"));
}

TEST_F(Window, AGlobalWindowObeysTheUsersTrigger) {
  struct OnZero {
    static TriggerResult on_element(const Event& event, TriggerContext& /*context*/) {
      return event.value == 0 ? TriggerResult::fire_and_purge : TriggerResult::proceed;
    }
  };
  const auto sums =
      harness.output(keyed().window(global_window()).trigger(OnZero{}).sum(&Event::value).map(&Event::value));
  for (const int value : {1, 2, 0, 4, 0, 8}) push(7, 0, value);
  harness.finish();
  EXPECT_THAT(sums.take(), ElementsAre(3, 4));
}

TEST_F(Window, TopNRanksEachWindow) {
  const auto best = harness.output(input.window_all(tumbling(10ms)).top_n(2, &Event::value).map(&Event::value));
  for (const int value : {3, 9, 1, 12, 14}) push(value, value, value);
  harness.finish();
  EXPECT_THAT(best.take(), ElementsAre(9, 3, 14, 12));
}

TEST_F(Window, ClosedOnesLeaveNothingBehind) {
  harness.environment().set_state_limit(100'000);
  keyed().window(sliding(20ms, 10ms)).count().discard();
  keyed().window(session(10ms)).count().discard();
  for (int key = 0; key < 3000; ++key) {
    push(key, key);
    input.push_watermark(at(key));
  }
  EXPECT_EQ(harness.finish().at("count #2").records_out(), 3000);
}

TEST(WindowMistakes, AreRefusedBeforeTheJobStarts) {
  Environment env;
  EXPECT_THAT(error_of([] { tumbling(0ms); }), HasSubstr("a window's size is 0 ms"));
  EXPECT_THAT(error_of([] { sliding(1s, -1s); }), HasSubstr("a window's slide is -1000 ms"));
  EXPECT_THAT(error_of([] { session(0ms); }), HasSubstr("a session's gap is 0 ms"));
  EXPECT_THAT(error_of([] { daily("Paris"); }), HasSubstr("no time zone"));
  numbers(env, 1).window_all(tumbling(1s)).count().discard();
  EXPECT_THAT(error_of(env), HasSubstr("would never fire, as its input has no event time"));
}

TEST(WindowMistakes, AnEndlessJobMustSayWhatHappensToLateRecords) {
  Environment env;
  env.from_source(PushSource<Event>())
      .with_event_time(&Event::time, ascending())
      .window_all(tumbling(1s))
      .allowed_lateness(1h)
      .count()
      .discard();
  EXPECT_THAT(error_of(env), HasSubstr("never ends. Call late_to(tag) or drop_late()"));
}

}  // namespace
}  // namespace millrace::test
