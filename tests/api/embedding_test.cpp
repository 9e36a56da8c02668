#include "support/support.hpp"

#include <atomic>
#include <future>
#include <thread>

namespace millrace::test {
namespace {

MILLRACE_TEST_EVERY_SHAPE(Embedding);

TEST_P(Embedding, EachPushingThreadKeepsItsOrder) {
  using Pushed = std::pair<int, std::int64_t>;
  const PushSource<Pushed> source(64);
  auto all = env.from_source(source).map(std::identity{}).key_by<0>().max<1>().collect();
  const Job job = env.execute_async();
  {
    const std::jthread singly([&] {
      for (const std::int64_t n : first_numbers(2000)) source.push({0, n});
    });
    std::vector<Pushed> many;
    for (const std::int64_t n : first_numbers(2000)) many.emplace_back(1, n);
    source.push_all(std::move(many));
  }
  source.close();
  EXPECT_EQ(job.wait().status, JobStatus::finished);
  std::array<std::vector<std::int64_t>, 2> by_thread;
  for (const auto& [thread, n] : all.take()) by_thread.at(static_cast<std::size_t>(thread)).push_back(n);
  EXPECT_THAT(by_thread, testing::Each(first_numbers(2000)));
}

TEST_P(Embedding, EachPushedRecordCanBePulledAtOnce) {
  const PushSource<int> source;
  const Pulled<int> totals = env.from_source(source).key_by([](int) { return 0; }).sum().pull();
  const Job job = env.execute_async();
  for (int n = 1; n <= 200; ++n) {
    EXPECT_EQ(totals.try_next(), std::nullopt);
    source.push(1);
    ASSERT_EQ(totals.next(), n);
  }
  EXPECT_FALSE(totals.ended());
  source.close();
  EXPECT_EQ(totals.next(), std::nullopt);
  EXPECT_TRUE(totals.ended());
}

TEST_P(Embedding, AStopKeepsEveryRecordThatWasAccepted) {
  const PushSource<std::int64_t> source(100);
  std::vector<std::int64_t> records = first_numbers(1000);
  const std::size_t accepted = source.try_push_all(records);
  EXPECT_EQ(accepted, 100);
  EXPECT_FALSE(source.try_push(7));
  auto all = env.from_source(source).collect();
  const Job job = env.execute_async();
  job.stop();
  EXPECT_EQ(job.wait().status, JobStatus::stopped);
  EXPECT_EQ(all.take(), first_numbers(accepted));
  EXPECT_THAT(error_of([&] { source.push(1); }), HasSubstr("its job has ended"));
}

TEST_P(Embedding, AFailureReleasesPushersAndPullers) {
  const PushSource<int> source(4);
  const Pulled<int> pulled = env.from_source(source).map([](int) -> int { throw std::runtime_error("bad"); }).pull();
  const Job job = env.execute_async();
  const auto push_for_ever = [&] {
    while (true) source.push(1);
  };
  EXPECT_THAT(error_of(push_for_ever), HasSubstr("cannot push"));
  EXPECT_THAT(error_of([&] { pulled.next(); }), HasSubstr("the job failed"));
  EXPECT_THAT(error_of([&] { pulled.ended(); }), HasSubstr("the job failed"));
}

TEST_P(Embedding, TheInputEndsWhenItsLastHandleGoes) {
  std::optional<PushSource<int>> source(std::in_place);
  auto all = env.from_source(*source).collect();
  const Job job = env.execute_async();
  PushSource(*source).push(1);
  source->push(2);
  source.reset();
  EXPECT_EQ(job.wait().status, JobStatus::finished);
  EXPECT_THAT(all.take(), ElementsAre(1, 2));
}

/// Pushes a record, and lets an exception destroy the handle.
void push_and_throw(PushSource<int> given, bool closes) {
  EXPECT_THROW(
      {
        const PushSource<int> source = std::move(given);
        source.push(1);
        if (closes) source.close();
        throw std::runtime_error("lost the feed");
      },
      std::runtime_error);
}

TEST_P(Embedding, TheJobFailsIfAnExceptionTakesTheLastHandleOfAnOpenSource) {
  const Folder folder;
  PushSource<int> source;
  env.from_source(source).write_lines(folder.write("out.txt", "earlier"));
  const Job job = env.execute_async();
  push_and_throw(std::move(source), false);
  job.drain();
  EXPECT_THAT(error_of([&] { job.wait(); }), HasSubstr("an exception destroyed the last handle of its PushSource"));
  EXPECT_EQ(folder.read("out.txt"), "earlier");
}

TEST(Pushing, AnExceptionDoesNoHarmToAClosedSourceOrOneWithOtherHandles) {
  PushSource<int> source;
  Environment env;
  auto all = env.from_source(source).collect();
  push_and_throw(source, false);
  push_and_throw(std::move(source), true);
  env.execute();
  EXPECT_THAT(all.take(), ElementsAre(1, 1));
}

TEST(Pushing, AJobThatHadFinishedAcceptsNoRecord) {
  const Folder folder;
  const auto start = [&folder](const PushSource<int>& source) {
    Environment env;
    env.set_checkpoint_dir(folder.path()).from_source(source).without_replay().discard();
    return env.execute_async();
  };
  const Job first = start(PushSource<int>());
  first.wait();
  const PushSource<int> early;
  early.push(1);
  EXPECT_THAT(error_of([&] { start(early).wait(); }), HasSubstr("a job that has finished"));
  const PushSource<int> late;
  const Job job = start(late);
  EXPECT_THAT(error_of([&] { late.push(1); }), HasSubstr("a job that has finished"));
  EXPECT_TRUE(job.wait().checkpoints.had_finished);
}

TEST(Pushing, ASourceFeedsOnlyOneStream) {
  const PushSource<int> source;
  Environment env;
  env.from_source(source).discard();
  EXPECT_THAT(error_of([&] { env.from_source(source); }), HasSubstr("given to from_source() twice"));
  source.close();
  env.execute();
}

TEST(Pulling, FailsTheJobThatWouldWaitForAReaderThatHasGone) {
  Environment env;
  std::optional pulled = numbers(env, kEndless).pull();
  const Job job = env.execute_async();
  EXPECT_EQ(pulled->next(), 0);
  pulled.reset();
  EXPECT_THAT(error_of([&] { job.wait(); }), HasSubstr("its last Pulled handle has been destroyed"));
}

TEST(Pushing, FromTheJobsOwnThreadThrows) {
  const PushSource<int> source;
  source.push(1);
  Environment env;
  env.from_source(source).for_each([source](int n) { source.push(n); });
  EXPECT_THAT(error_of(env), HasSubstr("Use try_push()"));
}

TEST(Pulling, SlowsTheJobAndNeedsExecuteAsync) {
  Environment env;
  const Pulled<std::int64_t> pulled = numbers(env, kEndless).pull();
  EXPECT_THAT(error_of(env), HasSubstr("Call execute_async()"));
  const Job job = env.execute_async();
  wait_until_stalled([&] { return job.metrics().records_read; });
  EXPECT_EQ(pulled.next(), 0);
}

MILLRACE_TEST_EVERY_SHAPE(MapAsync);

TEST_P(MapAsync, AnswersKeepInputOrderWithinTheLimit) {
  std::vector<std::pair<std::int64_t, AsyncResult<std::int64_t>>> waiting;
  // It answers only once five calls are in flight, and then the last one first.
  const auto service = [&waiting](std::int64_t n, const AsyncResult<std::int64_t>& result) {
    waiting.emplace_back(n, result);
    if (waiting.size() < 5) return;
    for (; !waiting.empty(); waiting.pop_back()) waiting.back().second.complete(waiting.back().first);
  };
  EXPECT_EQ(results(env, numbers(env, 500).map_async<std::int64_t>(service, {.capacity = 5}).map(std::identity{})),
            first_numbers(500));
  numbers(env, 500).map_async<std::int64_t>(service, {.capacity = 4, .timeout = 30ms}).discard();
  EXPECT_THAT(error_of(env), HasSubstr("input record 1: its call got no answer within 30 ms"));
  waiting.front().second.complete(0);  // After the job, which does no harm.
}

TEST_P(MapAsync, BlockingTasksRunSideBySide) {
  std::atomic<int> started = 0;
  const auto meet = [&started](std::int64_t n, const AsyncResult<std::int64_t>& result) {
    result.run([&started, n] {
      ++started;
      return eventually([&] { return started == 8; }) ? n : -1;
    });
  };
  EXPECT_EQ(results(env, numbers(env, 8).map_async<std::int64_t>(meet)), first_numbers(8));
}

TEST_P(MapAsync, AnAnswerLeavesWithoutFurtherInputAndAFailureEndsTheJob) {
  const PushSource<int> source;
  const auto invert = [](int n, const AsyncResult<int>& result) {
    result.run([n] { return n != 0 ? 12 / n : throw std::domain_error("zero"); });
  };
  const Pulled<int> answers =
      env.from_source(source).key_by(std::identity{}).map_async<int>(invert).map(std::identity{}).pull();
  const Job job = env.execute_async();
  source.push(4);
  EXPECT_EQ(answers.next(), 3);
  source.push(0);
  EXPECT_THAT(error_of([&] { job.wait(); }), HasSubstr("\"map_async\", input record 2: zero"));
}

TEST(Pulling, ABatchGoesOnFromTheLastRecordTaken) {
  Environment env;
  const auto pulled = numbers(env, 50'000).pull();
  const Job job = env.execute_async();
  std::vector<std::int64_t> all;
  while (const std::optional<std::int64_t> one = pulled.next()) {
    all.push_back(*one);
    std::ranges::copy(pulled.next_batch(), std::back_inserter(all));
  }
  EXPECT_EQ(all, first_numbers(50'000));
}

}  // namespace
}  // namespace millrace::test
