#include "support/support.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <random>
#include <thread>

namespace millrace::test {
namespace {

MILLRACE_TEST_EVERY_SHAPE(Metrics);

Timestamp second_number(std::int64_t seconds) { return Timestamp(std::chrono::seconds(seconds)); }

/// A function that stays in its first call until the job is cancelled.
struct Stuck {
  void open(RuntimeContext& given) { context = &given; }
  std::int64_t operator()(std::int64_t number) const {
    context->before_blocking();
    while (!context->cancel_token().stop_requested()) std::this_thread::sleep_for(1ms);
    return number;
  }

  RuntimeContext* context = nullptr;
};

TEST_P(Metrics, AStuckFunctionIsBusyAndHoldsItsInputBack) {
  numbers(env, kEndless)
      .set_parallelism(3)
      .rebalance()
      .map(Stuck{})
      .name("stuck")
      .set_parallelism(2)
      .map(std::identity{})
      .discard();
  const Job job = env.execute_async();
  wait_until_stalled([&] { return job.metrics().records_read; });
  const JobResult earlier = job.metrics();
  std::this_thread::sleep_for(20ms);
  const JobResult later = job.metrics();
  EXPECT_EQ(later.bottleneck(earlier), &later.at("stuck"));
  const SubtaskMetrics& stuck = later.at("stuck").subtasks[0];
  EXPECT_GT(stuck.busy, earlier.at("stuck").subtasks[0].busy);
  EXPECT_EQ(stuck.idle, earlier.at("stuck").subtasks[0].idle);
  EXPECT_GT(stuck.queue_fill, 0.5);
  EXPECT_GT(later.at("generate").subtasks[0].held_back, earlier.at("generate").subtasks[0].held_back);
  EXPECT_EQ(later.at("generate").subtasks[0].busy, earlier.at("generate").subtasks[0].busy);
  EXPECT_GT(later.at("map").subtasks[0].idle + later.at("map").subtasks[0].busy, 0ns);
}

TEST(JobMetrics, AQueueOfLargeRecordsIsFullOnceItsSenderIsHeldBack) {
  Environment env;
  env.set_parallelism(1).set_tuning({.exchange_bytes = 1000});
  env.from_source<std::string>([](Collector<std::string>& out) { return out.emit(std::size_t{10'000}, '.'), true; })
      .map([](const std::string& text) { return std::ssize(text); })
      .name("reader")
      .set_parallelism(2)
      .map(Stuck{})
      .set_parallelism(2)
      .discard();
  const Job job = env.execute_async();
  EXPECT_TRUE(eventually([&] {
    return std::ranges::max(job.metrics().at("reader").subtasks, {}, &SubtaskMetrics::queue_fill).queue_fill == 1;
  }));
}

TEST_P(Metrics, AJobThatWaitsForInputHasNoBottleneck) {
  const Folder folder;
  env.read_lines(Files(folder.write("log", "one\n")).follow()).discard();
  env.from_source<int>([](Collector<int>& /*out*/) { return std::this_thread::sleep_for(5ms), true; }).discard();
  const Job job = env.execute_async();
  ASSERT_TRUE(eventually([&] { return job.metrics().at("discard").records_in() == 1; }));
  EXPECT_TRUE(eventually([&] {
    const JobResult earlier = job.metrics();
    std::this_thread::sleep_for(30ms);
    const JobResult later = job.metrics();
    return later.bottleneck(earlier) == nullptr &&
           later.at("discard").subtasks[0].idle > earlier.at("discard").subtasks[0].idle;
  }));
}

TEST_P(Metrics, NameTheInputThatHoldsTimeBack) {
  const std::array<PushSource<std::int64_t>, 2> inputs;
  const auto timed = [&](std::size_t index, const char* name) {
    return env.from_source(inputs.at(index)).name(name).with_event_time(second_number, ascending());
  };
  const auto left = timed(0, "left");
  left.union_with(timed(1, "right")).key_by(std::identity{}).window(tumbling(1h)).drop_late().count().discard();
  const Job job = env.execute_async();
  const auto is_held = [&](std::string_view source, std::optional<Timestamp> watermark) {
    return eventually([&] {
      const JobResult metrics = job.metrics();
      const OperatorMetrics& window = metrics.at("count");
      return window.waits_for_watermark && window.watermark == watermark && window.slowest_input &&
             metrics.operators[window.slowest_input->source].name == source &&
             window.slowest_input->watermark == watermark;
    });
  };
  inputs[0].push(50);
  EXPECT_TRUE(is_held("right", std::nullopt));
  inputs[1].push(20);
  EXPECT_TRUE(is_held("right", second_number(20) - 1ms));
  inputs[1].push(90);
  EXPECT_TRUE(is_held("left", second_number(50) - 1ms));
  inputs[0].close();
  EXPECT_TRUE(is_held("right", second_number(90) - 1ms));
  inputs[1].close();
  EXPECT_EQ(job.wait().at("count").watermark, Timestamp::max());
}

TEST_P(Metrics, TheGraphHasOnlyTheUsersOperators) {
  const auto timed = numbers(env, 10).with_event_time(second_number, ascending());
  const auto sums = timed.key_by(std::identity{}).window(tumbling(1h)).sum();
  sums.connect(numbers(env, 1)).map(std::identity{}, std::identity{}).top_n(1).write_lines("/dev/null");
  const JobResult result = env.execute();
  std::vector<std::string> edges;
  for (const OperatorMetrics& to : result.operators) {
    for (const OperatorInput& input : to.inputs) edges.push_back(result.operators[input.from].name + " > " + to.name);
  }
  EXPECT_THAT(edges, UnorderedElementsAre("generate > with_event_time", "with_event_time > sum", "sum > map",
                                          "generate #2 > map", "map > top_n", "top_n > write_lines"));
  EXPECT_EQ(result.at("sum").inputs[0].route, env.parallelism() == 1 ? "chained" : "by key");
}

TEST_P(Metrics, CountKeysAndEstimateWhatTheyOwn) {
  constexpr std::size_t kKeys = 4000;
  const PushSource<std::string> texts;
  env.from_source(texts).key_by(std::identity{}).count().discard();
  const Job job = env.execute_async();
  for (std::size_t key = 0; key < kKeys; ++key) texts.push(std::to_string(key) + std::string(1000, '.'));
  EXPECT_TRUE(eventually([&] {
    const OperatorMetrics count = job.metrics().at("count");
    return count.keys() == kKeys && count.state_bytes() > kKeys * 1000 && count.state_bytes() < kKeys * 1500;
  }));
}

struct Measuring {
  void open(RuntimeContext& context) {
    seen = context.counter("seen");
    sizes = context.histogram("sizes", {9, 99});
    context.gauge("subtasks").set(context.parallelism());
  }
  void operator()(std::int64_t number) const {
    seen.add();
    sizes.observe(static_cast<double>(number));
  }

  CounterMetric seen;
  HistogramMetric sizes;
};

TEST_P(Metrics, AFunctionsOwnOutliveRescales) {
  const PushSource<std::int64_t> source;
  const auto stream = env.from_source(source);
  stream.sink_to(Measuring{});
  stream.for_each(Measuring{});
  const Job job = env.execute_async();
  for (std::int64_t number = 0; number < 300; ++number) {
    source.push(number);
    if (number % 100 == 50) job.rescale(number == 150 ? 1 : 3);
  }
  source.close();
  const JobResult result = job.wait();
  for (const char* name : {"sink_to", "for_each"}) {
    Distribution all{.counts = {0, 0, 0}};
    for (const SubtaskMetrics& subtask : result.at(name).subtasks) {
      const Distribution& own = subtask.histograms.at("sizes");
      std::ranges::transform(all.counts, own.counts, all.counts.begin(), std::plus());
      all.sum += own.sum;
      EXPECT_EQ(subtask.gauges.at("subtasks"), result.at(name).subtasks.size());
    }
    EXPECT_EQ(result.at(name).counter("seen"), 300);
    EXPECT_THAT(all.counts, ElementsAre(10, 90, 200));
    EXPECT_EQ(all.sum, 299 * 150);
  }
}

/// A sink that hands its reporter to the test.
struct Troubled {
  void open(RuntimeContext& context) const { reporter->set_value(context.trouble()); }
  void operator()(std::int64_t /*number*/) const {}

  std::promise<TroubleReporter>* reporter;
};

TEST_P(Metrics, ShowASinksTroubleUntilItIsOverOrTheSinkIsClosed) {
  std::promise<TroubleReporter> opened;
  const PushSource<std::int64_t> source;
  env.from_source(source).sink_to(Troubled{&opened}).set_parallelism(1).name("store");
  const Job job = env.execute_async();
  const TroubleReporter trouble = opened.get_future().get();
  EXPECT_EQ(job.metrics().at("store").trouble(), "");
  trouble.report("the store is down");
  job.rescale(3);
  EXPECT_EQ(job.metrics().at("store").trouble(), "the store is down");
  trouble.clear();
  EXPECT_EQ(job.metrics().at("store").trouble(), "");
  source.close();
  job.wait();
  trouble.report("the store is down again");
  EXPECT_EQ(job.metrics().at("store").trouble(), "");
}

TEST(JobMetrics, RefuseAHistogramWithUnsortedBounds) {
  struct Unsorted {
    static void open(RuntimeContext& context) { context.histogram("sizes", {2, 1}); }
    void operator()(std::int64_t /*number*/) const {}
  };
  Environment env;
  numbers(env, 1).sink_to(Unsorted{});
  EXPECT_THAT(error_of(env), HasSubstr("histogram \"sizes\" needs bounds"));
}

TEST(JobMetrics, ShowTheCheckpointsAgeAndTheError) {
  const Folder folder;
  const PushSource<std::int64_t> source;
  Environment env;
  env.set_checkpoint_dir(folder.path()).from_source(source).without_replay().for_each([](std::int64_t /*number*/) {
    throw Error("broken");
  });
  const Job job = env.execute_async();
  std::this_thread::sleep_for(20ms);
  const CheckpointMetrics earlier = job.metrics().checkpoints;
  EXPECT_GE(earlier.age, 20ms + earlier.duration);
  source.push(1);
  const std::string error = error_of([&] { job.wait(); });
  EXPECT_EQ(job.metrics().error, error);
}

/// A source that fails, and then does not finish opening until the job is cancelled.
struct SlowToReopen {
  void open(RuntimeContext& context) const {
    if (++*openings > 1) Stuck{&context}(0);
  }
  bool operator()(Collector<int>& /*out*/) const { throw Error("broken"); }

  std::atomic<int>* openings;
};

TEST(JobMetrics, KeepTheErrorUntilTheRestartIsComplete) {
  std::atomic<int> openings = 0;
  const Folder folder;
  Environment env;
  env.set_log_level(LogLevel::off).set_checkpoint_dir(folder.path()).set_restarts({.limit = 1, .first_delay = 1ms});
  env.from_source<int>(SlowToReopen{&openings}).without_replay().discard();
  const Job job = env.execute_async();
  ASSERT_TRUE(eventually([&] { return openings == 2; }));
  EXPECT_THAT(job.metrics().error, HasSubstr("broken"));
  EXPECT_EQ(job.metrics().restarts_in, 0ns);
}

MILLRACE_TEST_EVERY_SHAPE(Queries);

using Tally = std::tuple<std::string, std::int64_t>;

TEST_P(Queries, FollowEachKeysTotalThroughRescales) {
  const PushSource<Tally> source;
  const auto keyed = env.from_source(source).key_by<0>();
  const auto running = keyed.queryable().sum<1>().name("running");
  const auto at_end = keyed.until_end().queryable().count();
  running.discard();
  auto counts = at_end.collect();
  const Job job = env.execute_async();
  EXPECT_EQ(running.get("0"), std::nullopt);

  // A second thread asks all the while, and must never see a total go back.
  std::atomic<bool> asks = true;
  auto went_back = std::async(std::launch::async, [&] {
    for (std::int64_t seen = 0; asks;) {
      const std::int64_t total = std::get<1>(running.get("0", 60s).value_or(Tally()));
      if (std::exchange(seen, total) > total) return true;
    }
    return false;
  });
  std::mt19937 random(7);  // NOLINT(cert-msc*)
  std::map<std::string, std::int64_t> counted;
  for (int round = 0; round < 4; ++round) {
    for (int record = 0; record < 100; ++record) {
      const std::string key = std::to_string(random() % 20);
      source.push({key, 3});
      ++counted[key];
    }
    job.rescale(1 + round);
    for (const auto& [key, count] : counted)
      EXPECT_TRUE(eventually(
          [&] { return running.get(key) == Tally(key, 3 * count) && at_end.get(key) == Tally(key, count); }));
  }
  asks = false;
  EXPECT_FALSE(went_back.get());
  source.close();
  job.wait();
  EXPECT_EQ(counts.take().size(), counted.size());
}

TEST_P(Queries, NeedARunningJobAndAnotherThread) {
  const auto counts = numbers(env, 3).key_by(std::identity{}).queryable().count();
  EXPECT_THAT(error_of([&] { counts.get(1); }), HasSubstr("has not started"));
  counts.filter([counts](const auto& /*count*/) { return counts.get(1).has_value(); }).discard();
  EXPECT_THAT(error_of(env), HasSubstr("from one of the job's own functions"));
  EXPECT_THAT(error_of([&] { counts.get(1); }), HasSubstr("has ended"));
  EXPECT_EQ(counts.try_get(1), std::nullopt);
}

TEST_P(Queries, GiveUpOnASubtaskThatIsStuck) {
  const PushSource<std::int64_t> source;
  source.push(0);
  const auto maxima = env.from_source(source).key_by(std::identity{}).queryable().max();
  maxima.map(Stuck{}).discard();
  const Job job = env.execute_async();
  ASSERT_TRUE(eventually([&] { return job.metrics().at("map").records_in() == 1; }));
  EXPECT_THAT(error_of([&] { maxima.get(0, 10ms); }), HasSubstr("none came in 10 ms"));
}

}  // namespace
}  // namespace millrace::test
