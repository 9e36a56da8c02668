// A sum of integers fails if, and only if, a result that it emits does not fit.

#include "support/events.hpp"

namespace millrace::test {
namespace {

constexpr std::int64_t kHuge = INT64_MAX;

/// Three values of one key, whose times let the last one join two sessions of the first two.
std::vector<Event> three_events(const std::array<std::int64_t, 3>& values) {
  return {{7, at(0), values[0]}, {7, at(8), values[1]}, {7, at(4), values[2]}};
}

class SumOfThree : public testing::TestWithParam<std::string> {
 protected:
  DataStream<Event> summed(const std::array<std::int64_t, 3>& values) {
    const auto keyed = env.from_collection(three_events(values))
                           .with_event_time(&Event::time, out_of_order_by(1s))
                           .key_by(&Event::key);
    const std::string& way = GetParam();
    if (way == "until_end") return keyed.until_end().sum(&Event::value);
    if (way == "count_window") return keyed.count_window(3).sum(&Event::value);
    if (way == "sliding_count_window") return keyed.count_window(3, 3).sum(&Event::value);
    if (way == "panes") return keyed.window(tumbling(10ms)).sum(&Event::value);
    if (way == "lateness") return keyed.window(tumbling(10ms)).allowed_lateness(1ms).sum(&Event::value);
    if (way == "trigger") return keyed.window(global_window()).trigger(CountTrigger(3)).sum(&Event::value);
    return keyed.window(session(5ms)).sum(&Event::value);
  }

  std::vector<std::int64_t> totals(const std::array<std::int64_t, 3>& values) {
    return results(env, summed(values).map(&Event::value));
  }

  Environment env;
};

INSTANTIATE_TEST_SUITE_P(, SumOfThree,
                         testing::Values("until_end", "count_window", "sliding_count_window", "panes", "lateness",
                                         "trigger", "sessions"),
                         [](const auto& way) { return way.param; });

TEST_P(SumOfThree, MayLeaveTheRangeAndComeBack) {
  EXPECT_THAT(totals({kHuge, 1, -5}), ElementsAre(kHuge - 4));
  EXPECT_THAT(totals({INT64_MIN, -1, 5}), ElementsAre(INT64_MIN + 4));
  EXPECT_THAT(totals({kHuge, kHuge, INT64_MIN}), ElementsAre(kHuge - 1));
}

TEST_P(SumOfThree, FailsIfItsResultDoesNotFit) {
  for (const auto& values : {std::array{kHuge, 1L, 0L}, {kHuge, kHuge, kHuge}, {INT64_MIN, -2L, 1L}})
    EXPECT_THAT(error_of([&] { totals(values); }), AllOf(HasSubstr("the sum overflows"), HasSubstr("of key \"7\"")));
}

TEST(WideSums, WorkOnSmallUnsignedAndDurationFields) {
  Environment env;
  const auto total_of = [&env]<class V>(V first, V second, V third) {
    using Row = std::pair<std::string, V>;
    const auto rows = env.from_elements(Row("a", first), Row("a", second), Row("a", third));
    return results(env, rows.template key_by<0>().until_end().template sum<1>()).at(0).second;
  };
  EXPECT_EQ(total_of(std::int8_t{100}, std::int8_t{100}, std::int8_t{-90}), 110);
  EXPECT_EQ(total_of(Duration::max(), 1ms, -5ms), Duration::max() - 4ms);
  EXPECT_THAT(error_of([&] { total_of(UINT64_MAX, 1UL, 0UL); }), HasSubstr("overflows in the total of key \"a\""));
}

TEST(WideSums, WorkOnRecordsThatCannotBeCopied) {
  using Row = std::tuple<int, int, std::unique_ptr<int>>;
  Environment env;
  const auto rows = env.generate(3, [](std::uint64_t n) { return Row(0, std::array{INT_MAX, 1, -5}.at(n), nullptr); });
  EXPECT_EQ(std::get<1>(results(env, rows.key_by<0>().window(global_window()).sum<1>()).at(0)), INT_MAX - 4);
}

TEST(WideSums, AQuestionWhileTheTotalIsOutOfRangeDoesNotFailTheJob) {
  const PushSource<int> source;
  Environment env;
  const auto totals = env.from_source(source).key_by([](int) { return 0; }).until_end().queryable().sum();
  auto all = totals.collect();
  const Job job = env.execute_async();
  source.push_all({INT_MAX, 1});
  EXPECT_TRUE(eventually([&] { return error_of([&] { totals.get(0); }).contains("overflows"); }));
  source.push(-5);
  source.close();
  job.wait();
  EXPECT_THAT(all.take(), ElementsAre(INT_MAX - 4));
}

TEST(CountWindows, TellOfRecordsThatAreInNoResult) {
  Environment env;
  const auto keyed = numbers(env.set_parallelism(1), 11).key_by([](std::int64_t /*n*/) { return 0; });
  keyed.count_window(4).sum().discard();
  keyed.count_window(4, 3).sum().discard();
  keyed.count_window(11).sum().discard();
  testing::internal::CaptureStderr();
  env.execute();
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("with 3 records in count windows"), HasSubstr("with 2 records in count windows"),
                    Not(HasSubstr("with 0 records"))));
}

}  // namespace
}  // namespace millrace::test
