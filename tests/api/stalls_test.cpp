#include <millrace/engine/metrics/stalls.hpp>

#include "support/support.hpp"

#include <array>
#include <atomic>
#include <fstream>
#include <sstream>
#include <utility>

namespace millrace::test {
namespace {

Timestamp at_second(std::int64_t seconds) { return Timestamp(std::chrono::seconds(seconds)); }

/// Jobs of two pushed inputs, and a detector whose time the test moves.
class Stalls : public EveryShape {
 protected:
  DataStream<std::int64_t> timed(std::size_t input, const Watermarks<>& watermarks = ascending()) {
    return env.from_source(inputs.at(input)).name(input == 0 ? "left" : "right").with_event_time(at_second, watermarks);
  }

  static void count_by_hour(const DataStream<std::int64_t>& stream, const char* name = "hourly") {
    stream.key_by(std::identity{}).window(tumbling(1h)).drop_late().count().name(name).discard();
  }

  static void await_watermark(const Job& job, const char* name, std::int64_t second) {
    ASSERT_TRUE(eventually([&] { return job.metrics().at(name).watermark == at_second(second) - 1ms; }));
  }

  /// Lets that much time pass, in which the job does nothing.
  std::vector<detail::Stall> after(std::chrono::seconds time, const Job& job) {
    JobResult metrics = job.metrics();
    for (const Duration end = now + time; now < end;) {
      metrics.elapsed = now += 1s;
      detector.observe(metrics, now);
    }
    return detector.stalls();
  }

  std::array<PushSource<std::int64_t>, 2> inputs;
  detail::StallDetector detector;
  Duration now{};
};

INSTANTIATE_TEST_SUITE_P(, Stalls, testing::Combine(testing::Values(1, 3), testing::Values(false)), shape_name);

auto is_stall(bool is_alarming, const testing::Matcher<std::string>& advice) {
  return ElementsAre(
      AllOf(testing::Field(&detail::Stall::is_alarming, is_alarming), testing::Field(&detail::Stall::advice, advice)));
}

TEST_P(Stalls, AnOnlyInputThatIsQuietNeedsItsWatermarkToAdvance) {
  count_by_hour(timed(0));
  const Job job = env.execute_async();
  EXPECT_THAT(after(8s, job), is_stall(false, "No record has come yet."));
  inputs[0].push(1);
  await_watermark(job, "hourly", 1);
  EXPECT_THAT(after(30s, job), is_stall(false, AllOf(HasSubstr("advance_when_idle("), Not(HasSubstr("idle_after")))));
  EXPECT_THAT(after(31s, job), is_stall(true, HasSubstr("advance_when_idle(")));
}

TEST_P(Stalls, SoDoInputsThatAreAllIdle) {
  count_by_hour(timed(0, ascending().idle_after(1ms)));
  const Job job = env.execute_async();
  inputs[0].push(1);
  await_watermark(job, "hourly", 1);
  ASSERT_TRUE(eventually([&] { return !job.metrics().at("hourly").slowest_input; }));
  EXPECT_THAT(after(8s, job), is_stall(false, HasSubstr("advance_when_idle(")));
}

TEST_P(Stalls, AQuietInputBesideABusyOneNeedsAnIdleTimeout) {
  const auto left = timed(0);
  count_by_hour(left.union_with(timed(1)));
  const Job job = env.execute_async();
  for (std::int64_t second = 1; second <= 11; ++second) {
    inputs[0].push(second);
    await_watermark(job, "with_event_time", second);
    after(1s, job);
  }
  const std::vector<detail::Stall> stalls = after(1s, job);
  ASSERT_THAT(stalls, is_stall(true, AllOf(HasSubstr("idle_after("), Not(HasSubstr("advance_when_idle")))));
  EXPECT_THAT(describe(stalls[0], job.metrics()),
              HasSubstr("input \"right\" holds time back: the watermark of \"hourly\" has not moved for 11 s."));
}

TEST_P(Stalls, ASourceThatKnowsTheTimeNeedsToTellIt) {
  count_by_hour(env.from_timed_source<std::int64_t>([is_first = true](SourceContext<std::int64_t>& out) mutable {
    if (std::exchange(is_first, false)) out.emit_at(at_second(1), 1);
    return true;
  }));
  const Job job = env.execute_async();
  ASSERT_TRUE(eventually([&] { return job.metrics().records_read == 1; }));
  EXPECT_THAT(after(8s, job), is_stall(false, HasSubstr("emit_watermark(")));
}

TEST_P(Stalls, AStuckFunctionIsBlamedAndNotItsInput) {
  std::atomic<bool> may_go_on = false;
  const auto look_up = [&](std::int64_t number) {
    may_go_on.wait(false);
    return number;
  };
  count_by_hour(timed(0).map(look_up).name("look up"));
  const Job job = env.execute_async();
  inputs[0].push(1);
  EXPECT_TRUE(eventually([&] {
    detector.observe(job.metrics(), now += 1s);
    return testing::Value(detector.stalls(), is_stall(true, HasSubstr("queued behind \"look up\"")));
  }));
  may_go_on = true;
  may_go_on.notify_all();
}

TEST_P(Stalls, ASparseInputRaisesNoAlarmUntilItBreaksItsRhythm) {
  count_by_hour(timed(0));
  const Job job = env.execute_async();
  std::int64_t second = 0;
  for (const std::chrono::seconds gap : {5s, 40s}) {
    for (int round = 0; round < 3; ++round) {
      inputs[0].push(++second);
      await_watermark(job, "hourly", second);
      if (gap == 40s && round == 0) {
        EXPECT_THAT(after(gap, job), is_stall(false, HasSubstr("quiet")));
      } else {
        EXPECT_THAT(after(gap, job), IsEmpty());
      }
    }
  }
  EXPECT_THAT(after(90s, job), is_stall(true, HasSubstr("quiet")));
}

TEST_P(Stalls, EachInputThatHoldsWindowsBackForAMinuteIsLoggedOnce) {
  const auto clock = std::make_shared<ManualClock>();
  env.set_clock(clock).set_log_level(LogLevel::warning);
  const auto left = timed(0);
  count_by_hour(left);
  count_by_hour(left, "hourly again");
  count_by_hour(timed(1), "hourly too");
  const auto log_comes_to_name = [&](const char* input) {
    return eventually([&] {
      clock->advance(10s);
      return (std::ostringstream() << std::ifstream("/proc/self/fd/2").rdbuf()).str().contains(input);
    });
  };
  testing::internal::CaptureStderr();
  const Job job = env.execute_async();
  inputs[0].push(1);
  EXPECT_TRUE(log_comes_to_name("\"left\""));
  inputs[1].push(1);  // It has held no window back so far, as none was open.
  EXPECT_TRUE(log_comes_to_name("\"right\""));
  constexpr const char* kAdvice =
      " holds time back: the watermark of \"[a-z ]+\" has not moved for ([6-9][0-9]|[0-9]{3,}) s[^\n]*\n";
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::MatchesRegex(fmt::format("[^\n]* warning [^\n]*\"left\"{0}[^\n]*\"right\"{0}", kAdvice)));
}

}  // namespace
}  // namespace millrace::test
