#include "support/events.hpp"

namespace millrace::test {
namespace {

/// The clock shows 0, and the second record is two hours ahead of it.
class TwoHoursAhead : public testing::Test {
 protected:
  TwoHoursAhead() { env.set_clock(std::make_shared<ManualClock>(at(0))).set_log_level(LogLevel::error); }

  DataStream<std::int64_t> timed(const Watermarks<>& watermarks) {
    return env.from_collection(std::vector<std::int64_t>{1, 7'200'000, 2}).with_event_time(at, watermarks);
  }

  static auto counts(const DataStream<std::int64_t>& times) {
    return times.window_all(tumbling(1min)).drop_late().count();
  }

  static auto names_the_options() { return AllOf(HasSubstr("max_ahead"), HasSubstr("time.zone")); }

  Environment env;
};

TEST_F(TwoHoursAhead, StopsAJobThatDropsLateRecords) {
  counts(timed(ascending()).map(std::identity{})).discard();
  EXPECT_THAT(error_of(env), AllOf(names_the_options(), HasSubstr("source index 1")));
}

TEST_F(TwoHoursAhead, IsNotSkippedAsMalformed) {
  counts(timed(ascending()).skip_malformed()).discard();
  EXPECT_THAT(error_of(env), names_the_options());
}

TEST_F(TwoHoursAhead, StopsAJoinThatDropsLateRecords) {
  const auto keyed = [&] { return timed(ascending()).key_by(std::identity{}); };
  keyed().interval_join(keyed(), 0ms, 0ms).drop_late().apply(std::plus<std::int64_t>{}).discard();
  EXPECT_THAT(error_of(env), names_the_options());
}

TEST_F(TwoHoursAhead, StopsATimedSourceToo) {
  const auto source = [](SourceContext<std::int64_t>& out) {
    out.emit_at(at(7'200'000), 1);
    return false;
  };
  counts(env.from_timed_source<std::int64_t>(source)).discard();
  EXPECT_THAT(error_of(env), names_the_options());
}

TEST_F(TwoHoursAhead, IsUpToTheJobOnceItGivesMaxAhead) {
  EXPECT_THAT(results(env, counts(timed(ascending().max_ahead(3h)))), ElementsAre(1, 1));
  EXPECT_THAT(results(env, counts(timed(ascending().max_ahead(10min)).skip_malformed())), ElementsAre(2));
}

TEST_F(TwoHoursAhead, IsAcceptedWhereLateRecordsAreKept) {
  const OutputTag<std::int64_t> late("late");
  const auto windows = timed(ascending()).window_all(tumbling(1min)).late_to(late).count();
  windows.discard();
  EXPECT_THAT(results(env, windows.side_output(late)), ElementsAre(2));
}

MILLRACE_TEST_EVERY_SHAPE(LateRun);

TEST_P(LateRun, IsLoggedOnceWithTheRecordThatMovedTheWatermark) {
  numbers(env.set_log_level(LogLevel::warning), 1000)
      .with_event_time([](std::int64_t n) { return at(n == 777 ? 7'200'000 : n * 2000); }, ascending())
      .key_by([](std::int64_t n) { return n % 3; })
      .window(tumbling(10s))
      .drop_late()
      .count()
      .discard();
  testing::internal::CaptureStderr();
  env.execute();
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_THAT(log, HasSubstr("by record \"777\", whose time is 1970-01-01T02:00:00Z"));
  EXPECT_EQ(log.find("by record"), log.rfind("by record"));
}

}  // namespace
}  // namespace millrace::test
