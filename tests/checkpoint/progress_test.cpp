// Checkpoints and commits get through, whatever the job is waiting for.

#include "support/resumable.hpp"

namespace millrace::test {
namespace {

struct SlowToSave {
  int count = 0;
};

}  // namespace
}  // namespace millrace::test

template <>
struct millrace::SavedAs<millrace::test::SlowToSave> {
  static int save(const test::SlowToSave& value) {
    std::this_thread::sleep_for(std::chrono::microseconds(20));
    return value.count;
  }
  static test::SlowToSave restore(int count) { return {count}; }
};

namespace millrace::test {
namespace {

using CheckpointProgress = Resumable;

TEST_F(CheckpointProgress, AQuietInputHoldsUpNeitherALongSaveNorItsCommit) {
  struct Count {
    static SlowToSave create_accumulator() { return {}; }
    static void add(const std::string& /*line*/, SlowToSave& total) { ++total.count; }
    static int get_result(const SlowToSave& total) { return total.count; }
  };
  struct Committing {
    void operator()(int /*count*/) { ++records; }
    int prepare_commit() { return std::exchange(records, 0); }
    void commit(int count) const { *committed += count; }

    std::atomic<int>* committed;
    int records = 0;
  };
  constexpr int kKeys = 2000;
  std::string lines;
  for (const std::string& line : numbers_as_lines(kKeys)) lines += line + '\n';
  std::atomic<int> committed = 0;
  const auto describe = [&](Environment& env) {
    const auto keyed = env.read_lines(Files(folder.write("log", lines)).follow()).key_by(std::identity{});
    keyed.aggregate(Count{}).sink_to(Committing{&committed});
  };
  const Job job = start(describe, 1);
  ASSERT_TRUE(eventually([&] { return job.metrics().at("sink_to").records_in() == kKeys; }));
  job.checkpoint();
  EXPECT_TRUE(eventually([&] { return committed == kKeys; }));
  job.cancel();
}

TEST_F(CheckpointProgress, LittleIsInFlightToASlowSink) {
  std::atomic<std::uint64_t> written = 0;
  const Job job = start([&](Environment& env) {
    const auto keyed = numbers(env, kEndless).key_by([](std::int64_t n) { return n % 100; });
    keyed.count().for_each([&written](const auto& /*count*/) {
      std::this_thread::sleep_for(1ms);
      ++written;
    });
  });
  ASSERT_TRUE(eventually([&] { return written > 4000; }));
  // Full batches would be over 50,000 records.
  EXPECT_LT(job.metrics().records_read - written, 5000);
  job.cancel();
}

TEST_F(CheckpointProgress, ACheckpointThatIsOverdueSaysWhatItWaitsFor) {
  std::atomic<bool> may_go_on = false;
  std::atomic<bool> is_stuck = false;
  testing::internal::CaptureStderr();
  const Job job = start([&](Environment& env) {
    const auto stick = [&](std::int64_t /*n*/) {
      is_stuck = true;
      may_go_on.wait(false);
    };
    feed(env.set_log_level(LogLevel::warning)).rebalance().sink_to(stick).name("database");
  });
  feed_until(1);
  EXPECT_TRUE(eventually([&] { return is_stuck.load(); }));
  const std::jthread release([&may_go_on] {
    std::this_thread::sleep_for(12s);
    may_go_on = true;
    may_go_on.notify_all();
  });
  job.checkpoint();
  finish(job, 1);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("a checkpoint has waited 10 s for \"database\""));
}

}  // namespace
}  // namespace millrace::test
