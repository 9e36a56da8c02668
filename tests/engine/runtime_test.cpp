// The faults that the runtime is designed to rule out: lost order, spinning, unbounded memory and skew.

#include "support/support.hpp"

#include <sched.h>

#include <atomic>
#include <ctime>
#include <future>
#include <thread>

namespace millrace::test {
namespace {

void expect_all_worked(const OperatorMetrics& metrics) {
  for (const SubtaskMetrics& subtask : metrics.subtasks) EXPECT_GT(subtask.records_in, 0) << metrics.name;
}

TEST(Order, HoldsForAKeyThroughAParallelMap) {
  Environment env;
  env.set_parallelism(4);
  auto all = numbers(env, 50'000).map(std::identity{}).key_by([](std::int64_t) { return "one"; }).max().collect();
  expect_all_worked(env.execute().at("map"));
  EXPECT_TRUE(all.take() == first_numbers(50'000));
}

TEST(Order, HoldsForAKeyIntoAWiderSink) {
  std::vector<std::atomic<std::int64_t>> next(100);
  Environment env;
  env.set_parallelism(2);
  numbers(env, 20'000)
      .key_by([](std::int64_t n) { return n % 100; })
      .max()
      .filter([](std::int64_t) { return true; })
      .sink_to([&next](std::int64_t n) { ASSERT_EQ(next[static_cast<std::size_t>(n % 100)]++, n / 100); })
      .set_parallelism(7);
  expect_all_worked(env.execute().at("sink_to"));
}

TEST(Parallelism, AShortStreamFromOneSubtaskStillSpreads) {
  Environment env;
  env.set_parallelism(4);
  auto all = numbers(env, 8).set_parallelism(1).map(std::identity{}).collect();
  expect_all_worked(env.execute().at("map"));
  EXPECT_EQ(all.take(), first_numbers(8));
}

TEST(Skew, KeysThatAreMultiplesOf1024SpreadEvenly) {
  Environment env;
  numbers(env.set_parallelism(8), 8000).key_by([](std::int64_t n) { return n * 1024; }).count().discard();
  const JobResult result = env.execute();
  for (const SubtaskMetrics& subtask : result.at("count").subtasks)
    EXPECT_NEAR(static_cast<double>(subtask.records_in), 1000, 150);
}

TEST(Skew, AHotKeyShowsInItsSubtasksCount) {
  Environment env;
  numbers(env.set_parallelism(4), 1000).key_by([](std::int64_t n) { return n % 10 == 0 ? n : -1; }).count().discard();
  const JobResult result = env.execute();
  EXPECT_GE(std::ranges::max(result.at("count").subtasks, {}, &SubtaskMetrics::records_in).records_in, 900);
  EXPECT_EQ(result.at("count").records_in(), 1000);
}

TEST(Idle, WorkersPark) {
  Environment env;
  env.set_parallelism(8)
      .from_source<int>([](auto& /*out*/) { return InputStatus::nothing_available; })
      .key_by(std::identity{})
      .sum()
      .discard();
  const Job job = env.execute_async();
  std::this_thread::sleep_for(300ms);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(500ms);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 20);  // One spinning worker would use ten times this.
}

TEST(Idle, EightWorkersShareOneCore) {
  std::jthread([] {
    cpu_set_t one{};
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    Environment env;
    EXPECT_EQ(env.parallelism(), 1);
    numbers(env.set_parallelism(8), 200'000).key_by([](std::int64_t n) { return n % 64; }).count().discard();
    EXPECT_EQ(env.execute().at("discard").records_in(), 200'000);
  }).join();
}

/// Claims to own a megabyte.
struct Heavy {
  std::int64_t key;
  std::string tag{};

  friend std::size_t owned_bytes(const Heavy& /*record*/) { return 1 << 20; }
};

/// Runs until a stalled sink has brought everything to a halt, and returns how many records "producer" has emitted.
template <class T>
std::uint64_t emitted_behind_a_stalled_sink(Environment& env, const DataStream<T>& stream) {
  std::promise<void> release;
  stream.sink_to([released = release.get_future().share()](const T& /*record*/) { released.wait(); })
      .set_parallelism(1);
  const Job job = env.execute_async();
  const auto emitted = [&] { return job.metrics().at("producer").records_out(); };
  wait_until_stalled(emitted);
  const std::uint64_t count = emitted();
  job.cancel();
  release.set_value();
  EXPECT_EQ(job.wait().status, JobStatus::cancelled);
  return count;
}

class Backpressure : public testing::TestWithParam<int> {
 protected:
  Backpressure() { env.set_parallelism(GetParam()).set_tuning({.exchange_bytes = kBudget}); }

  static constexpr std::size_t kBudget = 4 << 20;
  Environment env;
};

INSTANTIATE_TEST_SUITE_P(AtParallelism, Backpressure, testing::Values(1, 2, 64));

TEST_P(Backpressure, AStalledSinkStopsTheSource) {
  const auto stream = numbers(env, kEndless).name("producer").key_by([](std::int64_t n) { return n % 1000; }).max();
  EXPECT_LT(emitted_behind_a_stalled_sink(env, stream) * sizeof(std::int64_t), 3 * kBudget);
}

TEST_P(Backpressure, LargeRecordsCountByWhatTheyOwn) {
  const auto stream = numbers(env, kEndless)
                          .map([](std::int64_t n) { return Heavy{n}; })
                          .name("producer")
                          .key_by(&Heavy::key)
                          .map(std::identity{});
  EXPECT_LE(emitted_behind_a_stalled_sink(env, stream), (2 * kBudget >> 20) + 4 * static_cast<std::size_t>(GetParam()));
}

TEST_P(Backpressure, OneFlatMapCallWaitsInTheMiddle) {
  const auto emit_for_ever = [](std::int64_t /*seed*/, auto& out) {
    for (std::int64_t n = 0;; ++n) out.emit(n % 1000);
  };
  const auto stream =
      numbers(env, kEndless).flat_map<std::int64_t>(emit_for_ever).name("producer").key_by(std::identity{}).max();
  EXPECT_LT(emitted_behind_a_stalled_sink(env, stream) * sizeof(std::int64_t), 3 * kBudget);
}

}  // namespace
}  // namespace millrace::test
