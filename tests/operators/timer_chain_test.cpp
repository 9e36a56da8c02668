#include "support/events.hpp"

namespace millrace::test {
namespace {

constexpr std::int64_t kLongestChain = 100'000;

/// A record sets a timer at its own time. Each timer before `until` sets the next, `step` later.
struct Repeat {
  void set(Timestamp time, auto& context) const {
    domain == TimeDomain::event ? context.register_event_time_timer(time)
                                : context.register_processing_time_timer(time);
  }

  void repeat(Timestamp time, auto& context) const {
    ++*fired;
    if (time < until) set(time + step, context);
  }

  void operator()(const Event& event, KeyedProcessContext<int, int>& context) const { set(event.time, context); }
  void on_timer(Timestamp time, KeyedProcessContext<int, int>& context) const { repeat(time, context); }

  TriggerResult on_element(const Event& event, TriggerContext& context) const {
    set(event.time, context);
    return TriggerResult::proceed;
  }

  TriggerResult on_event_time(Timestamp time, TriggerContext& context) const {
    repeat(time, context);
    return TriggerResult::proceed;
  }

  TriggerResult on_processing_time(Timestamp time, TriggerContext& context) const {
    return on_event_time(time, context);
  }

  Duration step;
  Timestamp until = Timestamp::max();
  TimeDomain domain = TimeDomain::event;
  std::int64_t* fired = nullptr;
};

/// The timers are a process function's, or a trigger's.
class TimerChain : public Harnessed, public testing::WithParamInterface<bool> {
 protected:
  void run(Repeat repeat) {
    repeat.fired = &fired;
    if (GetParam()) {
      keyed().window(global_window()).trigger(repeat).count().discard();
    } else {
      keyed().process<int>(repeat).discard();
    }
  }

  std::int64_t fired = 0;
};

INSTANTIATE_TEST_SUITE_P(, TimerChain, testing::Bool(),
                         [](const auto& is_trigger) { return is_trigger.param ? "trigger" : "process"; });

TEST_P(TimerChain, WithNoEndStopsTheJobAfterTheInputHasEnded) {
  run({1s});
  push(1, 0);
  EXPECT_THAT(error_of([&] { harness.finish(); }),
              AllOf(HasSubstr("setting itself again after the end of the input"), HasSubstr("Timestamp::max()")));
  EXPECT_EQ(fired, kLongestChain);
}

TEST_P(TimerChain, MayBeOfAnyLengthWhileTheWatermarkMoves) {
  run({1ms, at(kLongestChain + 10)});
  push(1, 0);
  input.push_watermark(at(kLongestChain + 5));
  harness.finish();
  EXPECT_EQ(fired, kLongestChain + 11);
}

TEST_P(TimerChain, IsCountedApartFromOthersOfItsKeyAndOfOtherKeys) {
  run({2ms, at(kLongestChain + 2)});
  push(1, 0);
  push(1, 1);
  push(2, kLongestChain);
  harness.finish();
  EXPECT_EQ(fired, kLongestChain + 6);
}

TEST_P(TimerChain, ThatMakesNoHeadwayStopsTheJobAtOnce) {
  run({0ms});
  push(1, 0);
  EXPECT_THAT(error_of([&] { input.push_watermark(at(0)); }), HasSubstr("for a time that is no later"));
}

TEST_P(TimerChain, ThatMakesNoHeadwayByTheClockStopsTheJobToo) {
  run({.step = -1ms, .domain = TimeDomain::processing});
  EXPECT_THAT(error_of([&] { push(1, 0); }), HasSubstr("for a time that is no later"));
}

using LastTimers = Harnessed;

TEST_F(LastTimers, FireThoughTheWatermarkWasAtItsEndAlready) {
  std::int64_t fired = 0;
  keyed().process<int>(Repeat{.step = 1ms, .until = at(0), .fired = &fired}).discard();
  input.push_watermark(Timestamp::max());
  push(1, 0);
  harness.finish();
  EXPECT_EQ(fired, 1);
}

TEST_F(LastTimers, ThatWaitForTheClockAreReported) {
  keyed().process<int>(Repeat{.step = 1ms, .domain = TimeDomain::processing}).discard();
  push(1, 2'000'000);
  push(2, 2'000'000);
  testing::internal::CaptureStderr();
  harness.finish();
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("processing-time timers set for 2 keys"));
}

}  // namespace
}  // namespace millrace::test
