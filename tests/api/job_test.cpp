#include "support/support.hpp"

#include <atomic>
#include <future>

namespace millrace::test {
namespace {

MILLRACE_TEST_EVERY_SHAPE(Ending);

/// Emits 0 to 99, and then stays quiet for ever.
DataStream<std::int64_t> hundred_then_quiet(Environment& env) {
  return env.from_source<std::int64_t>([next = 0](auto& out) mutable {
    if (next == 100) return InputStatus::nothing_available;
    out.emit(next++);
    return InputStatus::more_available;
  });
}

auto total(const DataStream<std::int64_t>& stream) {
  return stream.key_by([](std::int64_t /*n*/) { return 0; }).until_end().sum();
}

Job start_and_await(Environment& env, std::uint64_t records) {
  Job job = env.execute_async();
  EXPECT_TRUE(eventually([&] { return job.metrics().operators.front().records_out() >= records; }));
  return job;
}

TEST_P(Ending, StopOnAnEndlessInputKeepsAllThatWasRead) {
  auto all = hundred_then_quiet(env).map(std::identity{}).collect();
  const Job job = start_and_await(env, 100);
  job.stop();
  EXPECT_EQ(job.wait().status, JobStatus::stopped);
  EXPECT_EQ(all.take(), first_numbers(100));
}

TEST_P(Ending, StopPublishesNoTotals) {
  const Folder folder;
  const auto input = hundred_then_quiet(env);
  total(input).write_lines(folder.write("total.txt", "earlier"));
  input.write_lines(folder / "raw.txt");
  const Job job = start_and_await(env, 100);
  job.stop();
  EXPECT_EQ(job.wait().status, JobStatus::cut_short);
  EXPECT_EQ(folder.read("total.txt"), "earlier");
  EXPECT_THAT(folder.read("raw.txt"), testing::EndsWith("98\n99\n"));
}

TEST_P(Ending, StopInAFiniteInputFinishesWhatWasReadAndPublishesNothing) {
  const Folder folder;
  std::vector<std::int64_t> seen;
  const auto input = numbers(env, kEndless);
  input.for_each([&seen](std::int64_t n) { seen.push_back(n); });
  input.write_lines(folder / "out.txt");
  const Job job = start_and_await(env, 100);
  job.stop();
  const JobResult result = job.wait();
  EXPECT_EQ(result.status, JobStatus::cut_short);
  EXPECT_TRUE(seen == first_numbers(result.at("generate").records_out()));
  EXPECT_THAT(folder.names(), IsEmpty());
}

TEST_P(Ending, DrainEndsAsIfTheInputHad) {
  auto sum = total(hundred_then_quiet(env)).collect();
  const Job job = start_and_await(env, 100);
  job.drain();
  EXPECT_EQ(job.wait().status, JobStatus::finished);
  EXPECT_THAT(sum.take(), ElementsAre(4950));
}

TEST_P(Ending, CancelEndsAFlatMapThatNeverReturns) {
  numbers(env, 9)
      .flat_map<std::int64_t>([](std::int64_t n, auto& out) {
        while (true) out.emit(n);
      })
      .key_by(std::identity{})
      .discard();
  const Job job = start_and_await(env, 1);
  job.cancel();
  EXPECT_EQ(job.wait().status, JobStatus::cancelled);
}

TEST_P(Ending, ACancelledJobHasNothingToTake) {
  auto all = hundred_then_quiet(env).collect();
  static_cast<void>(start_and_await(env, 100));
  EXPECT_THAT(error_of([&] { all.take(); }), HasSubstr("nothing to take()"));
}

struct Boom : std::runtime_error {
  Boom() : std::runtime_error("boom") {}
};

TEST_P(Ending, AnExceptionBehindFullQueuesReachesTheCallerNested) {
  std::promise<void> queues_full;
  numbers(env, kEndless)
      .key_by(std::identity{})
      .for_each([ready = queues_full.get_future()](std::int64_t /*n*/) {
        ready.wait();
        throw Boom();
      })
      .name("store");
  const Job job = env.execute_async();
  EXPECT_TRUE(eventually([&] { return job.metrics().at("store").records_in() > 0; }));
  wait_until_stalled([&] { return job.metrics().at("generate").records_out(); });
  queues_full.set_value();
  try {
    job.wait();
    FAIL() << "no error";
  } catch (const Error& error) {
    EXPECT_THAT(error.what(),
                AllOf(HasSubstr("operator \"store\" (for_each)"), HasSubstr("boom. Handle that exception")));
    EXPECT_THROW(std::rethrow_if_nested(error), Boom);
  }
  EXPECT_EQ(job.metrics().status, JobStatus::failed);
}

TEST_P(Ending, AFunctionCannotSwallowAFailureDownstream) {
  numbers(env, 1)
      .flat_map<int>([](std::int64_t /*n*/, auto& out) {
        for (int i = 0; i < 10'000; ++i) {
          try {
            out.emit(i);
          } catch (...) {  // NOLINT(bugprone-empty-catch)
          }
        }
      })
      .sink_to([](int /*n*/) { throw Boom(); });
  EXPECT_THAT(error_of(env), HasSubstr("boom"));
}

TEST_P(Ending, AKeyFunctionThatThrowsIsNamed) {
  numbers(env, 9).key_by([](std::int64_t n) { return n != 5 ? n : throw Boom(); }).count().discard();
  EXPECT_THAT(error_of(env), HasSubstr("the key of operator \"count\", source index 5: boom"));
}

TEST(Job, WaitingFromItsOwnFunctionThrows) {
  std::promise<const Job*> handle;
  Environment env;
  numbers(env, 1).for_each([job = handle.get_future().share()](std::int64_t /*n*/) { job.get()->wait(); });
  const Job job = env.execute_async();
  handle.set_value(&job);
  EXPECT_THAT(error_of([&] { job.wait(); }), HasSubstr("would never return"));
}

TEST(Job, ThatNobodyWaitsForLogsHowItEnded) {
  const auto log_of = [](const std::function<void(Environment&)>& run) {
    Environment env;
    testing::internal::CaptureStderr();
    run(env);
    return testing::internal::GetCapturedStderr();
  };
  const auto start_endless = [](Environment& env) {
    hundred_then_quiet(env).discard();
    return env.execute_async();
  };
  EXPECT_THAT(log_of(start_endless), HasSubstr("because its last Job handle has been destroyed"));
  EXPECT_EQ(log_of([&](Environment& env) { start_endless(env).cancel(); }), "");
  EXPECT_THAT(log_of([](Environment& env) {
                numbers(env, 1).for_each([](std::int64_t /*n*/) { throw Boom(); });
                const Job job = env.execute_async();
                EXPECT_TRUE(eventually([&] { return job.metrics().status == JobStatus::failed; }));
              }),
              AllOf(HasSubstr("has failed, and nothing called its wait()"), HasSubstr("boom")));
}

TEST(Job, SeveralRunInOneProcess) {
  Environment first;
  Environment second;
  hundred_then_quiet(first).discard();
  const Job endless = start_and_await(first, 100);
  EXPECT_EQ(results(second, numbers(second, 50)), first_numbers(50));
  EXPECT_EQ(endless.metrics().status, JobStatus::running);
}

TEST(UserSource, MayBlockWhileItsRecordsGoOn) {
  class Blocking {
   public:
    explicit Blocking(std::future<void> seen) : seen_(std::move(seen)) {}
    bool operator()(Collector<int>& out) {
      if (!std::exchange(emitted_, true)) {
        out.emit(1);
        return true;
      }
      seen_.wait();
      return false;
    }

   private:
    std::future<void> seen_;
    bool emitted_ = false;
  };
  std::promise<void> seen;
  Environment env;
  env.set_parallelism(2)
      .from_source<int>(Blocking(seen.get_future()))
      .key_by(std::identity{})
      .sum()
      .for_each([&seen](int /*n*/) { seen.set_value(); });
  EXPECT_EQ(env.execute().at("for_each").records_in(), 1);
}

TEST(UserSource, HasAnInstanceForEachSubtaskOnRequest) {
  struct OwnIndex {
    void open(RuntimeContext& context) { index = context.subtask_index(); }
    bool operator()(Collector<int>& out) const {
      out.emit(index);
      return false;
    }

    int index = -1;
  };
  Environment env;
  EXPECT_THAT(results(env, env.from_source<int>(OwnIndex{}).set_parallelism(3)), UnorderedElementsAre(0, 1, 2));
}

}  // namespace
}  // namespace millrace::test
