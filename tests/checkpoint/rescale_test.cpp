#include "support/resumable.hpp"

#include <random>
#include <thread>

namespace millrace::test {
namespace {

/// Neither can be copied nor saved.
struct Trail {
  std::int64_t key;
  std::unique_ptr<std::int64_t> last;
};

TEST(Rescale, MovesStateOfAnyTypeAndKeepsEachKeysOrderUnderLoad) {
  constexpr std::int64_t kKeys = 1000;
  for (unsigned seed = 0; seed < 2; ++seed) {
    Environment env;
    if (seed == 1) env.set_tuning({.batch_records = 3, .turn_records = 5, .queue_batches = 1, .exchange_bytes = 64});
    std::atomic<std::int64_t> out_of_order = 0;
    std::int64_t expected = 0;
    const auto input = numbers(env, kEndless);
    input.for_each([&](std::int64_t n) { out_of_order += n == expected++ ? 0 : 1; });
    auto lasts = input.map([](std::int64_t n) { return Trail{n % kKeys, std::make_unique<std::int64_t>(n)}; })
                     .key_by(&Trail::key)
                     .until_end()
                     .reduce([&](const Trail& earlier, Trail next) {
                       out_of_order += *next.last == *earlier.last + kKeys ? 0 : 1;
                       return next;
                     })
                     .collect();
    const Job job = env.execute_async();
    std::mt19937 random(seed);
    for (std::uint64_t round = 1; round <= 12; ++round) {
      ASSERT_TRUE(eventually([&] { return job.metrics().records_read > 200 * round; }));
      const int parallelism = 1 + static_cast<int>(random() % 6);
      ASSERT_TRUE(job.rescale(parallelism));
      EXPECT_EQ(job.metrics().at("reduce").subtasks.size(), parallelism);
    }
    job.drain();
    const JobResult result = job.wait();
    EXPECT_EQ(out_of_order, 0);
    EXPECT_EQ(result.at("reduce").records_in(), expected);
    EXPECT_EQ(lasts.take().size(), kKeys);
    EXPECT_FALSE(job.rescale(7));
  }
}

struct LogsItsLife {
  void open(RuntimeContext& context) const { note(fmt::format("open {}", context.parallelism())); }
  void operator()(int /*n*/) const {}
  void close() const { note("close"); }

  void note(std::string event) const {
    const std::scoped_lock lock(*mutex);
    events->push_back(std::move(event));
  }

  std::mutex* mutex;
  std::vector<std::string>* events;
};

TEST(Rescale, ClosesAndOpensOnlyTheInstancesThatGoAndCome) {
  std::mutex mutex;
  std::vector<std::string> parallel;
  std::vector<std::string> single;
  const PushSource<int> source;
  Environment env;
  const auto input = env.set_parallelism(1).from_source(source);
  input.sink_to(LogsItsLife{&mutex, &parallel});
  input.for_each(LogsItsLife{&mutex, &single});
  const Job job = env.execute_async();
  source.push(1);
  ASSERT_TRUE(job.rescale(2));
  source.push(2);
  source.close();
  EXPECT_EQ(job.wait().at("for_each").records_in(), 2);
  EXPECT_THAT(parallel, ElementsAre("open 1", "close", "open 2", "open 2", "close", "close"));
  EXPECT_THAT(single, ElementsAre("open 1", "close"));
}

TEST(Rescale, LeavesABranchThatHasEndedAlone) {
  std::mutex mutex;
  std::vector<std::string> events;
  const PushSource<int> source;
  Environment env;
  const auto early = env.set_parallelism(1).from_elements(1, 1).key_by([](int n) { return n; }).until_end().sum();
  early.sink_to(LogsItsLife{&mutex, &events});
  auto all = early.union_with(env.from_source(source)).collect();
  const Job job = env.execute_async();
  ASSERT_TRUE(eventually([&] {
    const std::scoped_lock lock(mutex);
    return events.size() == 2;
  }));
  ASSERT_TRUE(job.rescale(3));
  ASSERT_TRUE(job.rescale(2));
  source.push(5);
  source.close();
  job.wait();
  EXPECT_THAT(all.take(), ElementsAre(2, 5));
  EXPECT_THAT(events, ElementsAre("open 1", "close"));
}

TEST(Rescale, ASourceThatHasEndedStaysSoAndStateIsNotCountedTwice) {
  for (int round = 0; round < 10; ++round) {
    const PushSource<std::int64_t> source;
    Environment env;
    const auto both = numbers(env.set_state_limit(1 << 20), 10'000).union_with(env.from_source(source));
    auto counts = both.key_by([](std::int64_t n) { return n; }).count().collect();
    const Job job = env.execute_async();
    ASSERT_TRUE(eventually([&] { return job.metrics().at("collect").records_in() == 10'000; }));
    for (const int parallelism : {3, 1, 2, 1}) {
      ASSERT_TRUE(job.rescale(parallelism));
      source.push(0);
    }
    job.stop();
    EXPECT_EQ(job.wait().status, JobStatus::stopped);
    EXPECT_EQ(counts.take().size(), 10'004);
  }
}

TEST(Rescale, IsRefusedWithNoHarmIfStateCouldNotFollow) {
  struct Counts {
    void open(RuntimeContext& context) { context.keep("count", count); }
    void operator()(std::int64_t /*n*/) { ++count; }
    int count = 0;
  };
  Environment env;
  numbers(env.set_parallelism(2), kEndless).sink_to(Counts{}).name("counter");
  const Job job = env.execute_async();
  EXPECT_THAT(error_of([&] { job.rescale(3); }), HasSubstr("operator \"counter\" cannot be rescaled"));
  EXPECT_THAT(error_of([&] { job.rescale(0); }), HasSubstr("out of range"));
  EXPECT_THAT(error_of([&] { job.checkpoint(); }), HasSubstr("set_checkpoint_dir()"));
  job.drain();
  EXPECT_EQ(job.wait().status, JobStatus::finished);
}

using RescaleRace = Resumable;

TEST_F(RescaleRace, EndsWellWhateverElseIsAskedMeanwhile) {
  for (unsigned seed = 0; seed < 48; ++seed) {
    SCOPED_TRACE(seed);
    std::filesystem::remove_all(folder / "checkpoints");
    const Job job = start([&](Environment& env) {
      env.set_checkpoint_interval(1ms).set_tuning({.turn_records = 16});
      if (seed % 2 == 0) env.set_checkpoint_dir("");
      numbers(env, seed % 8 < 2 ? 500 : kEndless).map(sale).key_by(&Sale::key).count().discard();
    });
    const std::jthread rescaler([&] {
      for (int round = 0; job.rescale(1 + round % 3); ++round) {
      }
    });
    std::this_thread::sleep_for(std::chrono::microseconds(97 * seed));
    const std::array<void (Job::*)() const, 4> requests{nullptr, &Job::stop, &Job::drain, &Job::cancel};
    const std::array outcomes{JobStatus::finished, JobStatus::cut_short, JobStatus::finished, JobStatus::cancelled};
    if (const auto request = requests.at(seed % 8 / 2)) (job.*request)();
    const JobResult result = job.wait();
    EXPECT_EQ(result.status, outcomes.at(seed % 8 / 2));
    if (result.status == JobStatus::cancelled) continue;
    EXPECT_EQ(result.at("discard").records_in(), result.records_read);
  }
}

}  // namespace
}  // namespace millrace::test
