#include "support/resumable.hpp"

#include <future>

namespace millrace::test {
namespace {

using Resume = Resumable;

TEST_F(Resume, GoesOnWithItsStateAtAnotherParallelism) {
  const auto totals = [&](Environment& env) { note(sales(env).key_by(&Sale::key).until_end().count()); };
  stop_at(10, totals, 3);
  EXPECT_THAT(seen, IsEmpty());
  const JobResult result = finish_at(30, totals, 1);
  EXPECT_THAT(seen, UnorderedElementsAre("(0,10)", "(1,10)", "(2,10)"));
  EXPECT_EQ(result.records_read, 20);
  EXPECT_THAT(result.checkpoints.restored_from, HasSubstr("checkpoint-"));
}

TEST_F(Resume, AFinishedJobDoesNothingButKeepsItsResult) {
  std::optional<Collected<std::int64_t>> all;
  const auto job = [&](Environment& env) {
    const auto fed = feed(env);
    note(fed);
    all.emplace(fed.collect());
  };
  stop_at(2, job);
  EXPECT_FALSE(finish_at(4, job).checkpoints.had_finished);
  EXPECT_THAT(all->take(), ElementsAre(0, 1, 2, 3));
  EXPECT_TRUE(finish_at(9, job).checkpoints.had_finished);
  EXPECT_THAT(all->take(), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(seen, ElementsAre("0", "1", "2", "3"));
  EXPECT_THAT(refusal_of([&](Environment& env) { feed(env).write_lines(folder / "other"); }),
              HasSubstr("has finished, and that had no write_lines"));
}

TEST_F(Resume, AFinishedJobStaysFinishedHoweverShortTheInterval) {
  const auto job = [&](Environment& env) { note(feed(env.set_checkpoint_interval(1ms))); };
  finish_at(1, job);
  const std::vector<std::string> left = checkpoints();
  for (int run = 0; run < 10; ++run) EXPECT_TRUE(finish_at(1, job, 32).checkpoints.had_finished);
  EXPECT_EQ(checkpoints(), left);
}

TEST_F(Resume, AWindowOfAKeyThatNeverReturnsFiresOnceAndClosedOnesStayClosed) {
  const auto job = [&](Environment& env) {
    const auto timed = feed(env)
                           .map([](std::int64_t n) {
                             return std::array{sale(1), sale(12), sale(2), sale(27)}[static_cast<std::size_t>(n)];
                           })
                           .with_event_time(&Sale::time, ascending());
    note(timed.key_by(&Sale::key).window(tumbling(10ms)).drop_late().count().name("windows"));
  };
  stop_at(2, job);
  EXPECT_THAT(seen, ElementsAre("(1,1)"));
  EXPECT_EQ(stop_at(4, job, 3).at("windows").late(), 1);
  EXPECT_THAT(seen, ElementsAre("(1,1)", "(0,1)"));
}

TEST_F(Resume, ProcessingTimeTimersFireWithNoNewRecord) {
  struct Reminder {
    void operator()(const Sale& /*sale*/, KeyedProcessContext<std::int64_t, int>& context) const {
      context.register_processing_time_timer(context.current_processing_time() + 1h);
    }
    void on_timer(Timestamp /*time*/, KeyedProcessContext<std::int64_t, int>& /*context*/) const { ++*fired; }
    std::atomic<int>* fired;
  };
  std::atomic<int> fired = 0;
  const auto clock = std::make_shared<ManualClock>();
  const auto describe = [&](Environment& env) {
    sales(env.set_clock(clock)).key_by(&Sale::key).process<int>(Reminder{&fired}).discard();
  };
  stop_at(3, describe);
  clock->advance(2h);
  const Job job = start(describe, 3);
  EXPECT_TRUE(eventually([&] { return fired == 3; }));
}

TEST_F(Resume, CallsInFlightAreMadeAgain) {
  std::atomic<bool> answers = false;
  const auto describe = [&](Environment& env) {
    note(feed(env).map_async<std::int64_t>([&](std::int64_t n, const AsyncResult<std::int64_t>& result) {
      if (answers || n != 1) result.complete(10 * n);
    }));
  };
  {
    const Job job = start(describe);
    feed_until(3);
    job.checkpoint();
  }
  EXPECT_THAT(seen, ElementsAre("0"));
  answers = true;
  EXPECT_EQ(finish_at(4, describe).records_read, 1);
  EXPECT_THAT(seen, ElementsAre("0", "10", "20", "30"));
}

TEST_F(Resume, RecordsThatWereNotPulledAreStillThere) {
  std::optional<Pulled<std::int64_t>> pulled;
  const auto describe = [&](Environment& env) { pulled.emplace(feed(env).pull()); };
  {
    const Job job = start(describe);
    feed_until(3);
    EXPECT_EQ(pulled->next(), 0);
    job.checkpoint();
  }
  finish_at(4, describe);
  EXPECT_EQ(pulled->next(), 1);

  // The job has finished, and gives what it had left until a reader has taken all of it.
  finish_at(4, describe);
  for (const std::int64_t n : {1, 2, 3}) EXPECT_EQ(pulled->next(), n);
  EXPECT_EQ(pulled->next(), std::nullopt);
  finish_at(4, describe);
  EXPECT_EQ(pulled->next(), std::nullopt);
}

TEST_F(Resume, ALargeTableIsSavedAsItStoodWhileRecordsGoOn) {
  constexpr std::uint64_t kKeys = 60'000;
  std::atomic<std::int64_t> wrong = 0;
  const auto describe = [&](Environment& env) {
    // Each key's running count must be the number of rounds so far.
    using Round = std::tuple<std::uint64_t, std::uint64_t>;
    env.generate(kEndless, [](std::uint64_t index) { return Round(index * 7919 % kKeys, index / kKeys); })
        .key_by<0>()
        .reduce([&wrong](const Round& last, const Round& next) {
          wrong += std::get<1>(next) == std::get<1>(last) + 1 ? 0 : 1;
          return next;
        })
        .discard();
  };
  for (const int parallelism : {1, 2, 3}) {
    const Job job = start(describe, parallelism);
    ASSERT_TRUE(eventually([&] { return job.metrics().at("reduce").records_in() > 2 * kKeys; }));
    job.checkpoint();
  }
  EXPECT_EQ(wrong, 0);
}

TEST_F(Resume, ASourceIsNotAskedAgainOnceItHasEnded) {
  struct Countdown {
    void open(RuntimeContext& context) { context.keep("left", left); }
    bool operator()(Collector<int>& out) {
      out.emit(left);
      if (left == 1) during_last_call();
      return --left > 0;
    }
    std::function<void()> during_last_call;
    int left = 2;
  };
  std::promise<Job> running;
  const auto stop = [job = running.get_future().share()] { job.get().stop(); };
  const auto describe = [&](Environment& env) { note(env.from_source<int>(Countdown{stop})); };
  const Job first = start(describe);
  running.set_value(first);
  first.wait();
  EXPECT_EQ(start(describe).wait().status, JobStatus::finished);
  EXPECT_THAT(seen, ElementsAre("2", "1"));
}

struct CountsRecords {
  void open(RuntimeContext& context) {
    merges ? context.keep("count", count, [](std::int64_t& own, std::int64_t other) { own += other; })
           : context.keep("count", count);
  }
  void operator()(std::int64_t /*n*/) { ++count; }
  void close() const { *total += count; }

  std::atomic<std::int64_t>* total;
  bool merges;
  std::int64_t count = 0;
};

TEST_F(Resume, AKeptVariableFollowsAChangeOfParallelismOnlyIfItCanBeMerged) {
  std::atomic<std::int64_t> total = 0;
  const auto counting = [&](bool merges) {
    return [&, merges](Environment& env) { feed(env).rebalance().sink_to(CountsRecords{&total, merges}); };
  };
  stop_at(20, counting(false), 3);
  EXPECT_THAT(refusal_of(counting(false), 2), HasSubstr("parallelism was 3, and is now 2"));
  stop_at(30, counting(true), 2);
  total = 0;
  finish_at(40, counting(true), 5);
  EXPECT_EQ(total, 40);
}

TEST_F(Resume, ASplitListIsDealtOutAgain) {
  struct Shards {
    void open(RuntimeContext& context) {
      if (!context.keep_split("shards", shards)) shards = {0, 1, 2, 3, 4};
      (*sizes)[static_cast<std::size_t>(context.subtask_index())] = shards.size();
    }
    void operator()(std::int64_t /*n*/) const {}
    std::array<std::size_t, 2>* sizes;
    std::vector<int> shards{};
  };
  std::array<std::size_t, 2> sizes{};
  const auto describe = [&](Environment& env) { feed(env).sink_to(Shards{&sizes}); };
  stop_at(1, describe, 1);
  stop_at(2, describe, 2);
  EXPECT_THAT(sizes, ElementsAre(3, 2));
}

TEST_F(Resume, WhatCannotBeSavedOrReplayedIsRefusedBeforeAnyRecord) {
  struct Plain {
    std::int64_t n;
  };
  EXPECT_THAT(
      refusal_of([&](Environment& env) {
        note(feed(env).map([](std::int64_t n) { return Plain{n}; }).key_by(&Plain::n).max(&Plain::n).name("largest"));
      }),
      AllOf(HasSubstr("\"largest\""), HasSubstr("Plain, which cannot be saved. Add MILLRACE_RECORD")));
  const auto forgetful = [](Environment& env) {
    return env.from_source<int>([](auto& out) { return out.emit(1), false; }).name("mine");
  };
  EXPECT_THAT(refusal_of([&](Environment& env) { note(forgetful(env)); }),
              AllOf(HasSubstr("\"mine\""), HasSubstr("context.keep("), HasSubstr("without_replay()")));
  EXPECT_THAT(refusal_of([&](Environment& env) { note(env.from_source(PushSource<int>())); }),
              HasSubstr("cannot be read again"));
  EXPECT_THAT(refusal_of([&](Environment& env) { note(env.read(Socket{"127.0.0.1", 1})); }),
              HasSubstr("cannot be read again"));
  EXPECT_THAT(seen, IsEmpty());
  finish_at(0, [&](Environment& env) { note(forgetful(env).without_replay()); });
  EXPECT_THAT(seen, ElementsAre("1"));
}

TEST_F(Resume, TwoJobsCannotShareAFolderAndOldCheckpointsArePruned) {
  const auto describe = [&](Environment& env) { feed(env).discard(); };
  const Job job = start(describe);
  EXPECT_THAT(refusal_of(describe), HasSubstr("another job is using the checkpoint folder"));
  for (int round = 0; round < 5; ++round) job.checkpoint();
  EXPECT_THAT(checkpoints(), ElementsAre(testing::EndsWith("5"), testing::EndsWith("6")));
}

TEST_F(Resume, AKeptCheckpointIsStartedFromOnce) {
  {
    const Job job = start([&](Environment& env) { feed(env).discard(); });
    feed_until(2);
    job.checkpoint(folder / "kept");
    finish(job, 100);
    EXPECT_THAT(error_of([&] { job.checkpoint(); }), HasSubstr("ended before"));
  }
  const auto describe = [&](Environment& env) { note(feed(env.restore_from(folder / "kept"))); };
  stop_at(4, describe);
  stop_at(5, describe);
  EXPECT_THAT(seen, ElementsAre("2", "3", "4"));
  finish_at(3, [&](Environment& env) { describe(env.set_checkpoint_dir("")); });
  EXPECT_THAT(seen, ElementsAre("2", "3", "4", "2"));
}

TEST_F(Resume, CheckpointsGoOnAfterOneSourceHasEnded) {
  const auto describe = [&](Environment& env) {
    env.from_elements(1, 2, 1)
        .key_by([](int n) { return n; })
        .until_end()
        .count()
        .sink_to(RollingFiles{folder / "early.txt"});
    feed(env).write_lines(folder / "late.txt");
  };
  {
    const Job job = start([&](Environment& env) { describe(env.set_checkpoint_interval(1ms)); });
    ASSERT_TRUE(eventually([&] { return published_lines(folder.path()).size() == 2; }));
    feed_until(1);
    job.checkpoint();
  }
  EXPECT_EQ(finish_at(2, describe).records_read, 1);
  EXPECT_THAT(published_lines(folder.path()), UnorderedElementsAre("(1,2)", "(2,1)", "0", "1"));
}

TEST_F(Resume, APassingFailureIsRestartedFromAndALastingOneGivesItsFirstCause) {
  std::atomic<int> failures = 0;
  const auto failing = [&](int times) {
    return [&, times](Environment& env) {
      env.set_restarts({.limit = 2, .first_delay = 1ms}).set_checkpoint_interval(1ms);
      const auto flaky = [&, times](std::string word) {
        if (word == "boom" && failures < times) throw std::runtime_error(fmt::format("failure {}", ++failures));
        return word;
      };
      env.from_elements("a word that is too long to be inline", "boom", "c").map(flaky).write_lines(folder / "out.txt");
    };
  };
  EXPECT_THAT(error_of([&] { start(failing(100)).wait(); }),
              AllOf(HasSubstr("gave up after 2 restarts"), HasSubstr("failure 1")));
  EXPECT_EQ(failures.exchange(0), 3);
  EXPECT_EQ(start(failing(2)).wait().checkpoints.restarts, 2);
  EXPECT_EQ(folder.read("out.txt"), "a word that is too long to be inline\nboom\nc\n");
}

TEST_F(Resume, ACancelEndsTheWaitForARestart) {
  std::atomic<bool> failed = false;
  const Job job = start([&](Environment& env) {
    env.set_restarts({.limit = 1, .first_delay = 1h, .longest_delay = 1h}).from_elements(1).for_each([&](int /*n*/) {
      failed = true;
      throw std::runtime_error("down");
    });
  });
  ASSERT_TRUE(eventually([&] { return failed.load(); }));
  job.cancel();
  EXPECT_THAT(error_of([&] { job.wait(); }), HasSubstr("down"));
}

TEST(Checkpoints, AnInputThatHasEndedHoldsNoOtherBack) {
  const Folder folder;
  Environment env;
  const auto timed = [&env](std::uint64_t count) {
    const auto time_of = [](std::int64_t number) { return Timestamp(Duration(number)); };
    return numbers(env, count).with_event_time(time_of, ascending().max_drift(10ms));
  };
  env.set_checkpoint_dir(folder.path());
  EXPECT_THAT(results(env, timed(100).union_with(timed(50'000)).window_all(tumbling(1h)).count()), ElementsAre(50'100));
}

}  // namespace
}  // namespace millrace::test
