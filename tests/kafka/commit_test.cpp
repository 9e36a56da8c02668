// Which offsets a source commits when its job stores no checkpoints.

#include "kafka/broker.hpp"

#include <thread>

namespace millrace::test {
namespace {

class KafkaCommits : public KafkaTest {
 protected:
  DataStream<std::string> lines() { return env.read(kafka::Source(options)); }

  /// Long enough for many commits.
  static void let_it_commit() { std::this_thread::sleep_for(200ms); }

  kafka::SourceOptions options = source();
};

TEST_F(KafkaCommits, ARollingAggregationHoldsThemBackAndSaysSo) {
  produce(0, "a\na\n");
  env.set_log_level(LogLevel::warning);
  lines().key_by(std::identity{}).count().discard();
  testing::internal::CaptureStderr();
  const Job job = env.execute_async();
  EXPECT_TRUE(eventually([&] { return job.metrics().at("discard").records_in() == 2; }));
  let_it_commit();
  job.stop();
  job.wait();
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("the state of \"count\" is not saved"), HasSubstr("--checkpoint-dir")));
  EXPECT_EQ(committed(), 0);

  produce(0, "a\n");
  options.stop_at_end = true;
  EXPECT_THAT(shown(env, lines().key_by(std::identity{}).count()), ElementsAre("(a,1)", "(a,2)", "(a,3)"));
  EXPECT_EQ(committed(), 3);
}

TEST_F(KafkaCommits, AVariableThatAFunctionKeepsHoldsThemBack) {
  struct Numbering {
    void open(RuntimeContext& context) { context.keep("lines", count); }
    int operator()(const std::string& /*line*/) { return ++count; }

    int count = 0;
  };
  produce(0, "a\n");
  lines().map(Numbering{}).discard();
  const Job job = env.execute_async();
  EXPECT_TRUE(eventually([&] { return job.metrics().at("discard").records_in() == 1; }));
  let_it_commit();
  EXPECT_EQ(committed(), 0);
  job.drain();
  job.wait();
  EXPECT_EQ(committed(), 1);
}

TEST_F(KafkaCommits, GoPastStateOnRequest) {
  produce(0, "a\na\n");
  options.commit_past_state = true;
  lines().key_by(std::identity{}).count().discard();
  const Job job = env.execute_async();
  EXPECT_TRUE(eventually([&] { return committed() == 2; }));
}

TEST_F(KafkaCommits, AreNotHeldBackByWhatTheSourceDoesNotFeed) {
  produce(0, "a\n");
  lines().discard();
  auto unrelated = numbers(env, 3).key_by(std::identity{}).count().collect();
  const Job job = env.execute_async();
  EXPECT_TRUE(eventually([&] { return committed() == 1; }));
}

TEST_F(KafkaCommits, AreRepeatedWhileTheJobIsHeldBackAndAfterARescale) {
  produce(0, "a\nb\nc\n");
  options.offsets = {{topic, 0, 1}};
  lines().key_by(std::identity{}).count().discard();
  const Job job = env.execute_async();
  EXPECT_TRUE(eventually([&] { return job.metrics().at("discard").records_in() == 2; }));
  for (const int parallelism : {3, 2}) {
    ASSERT_TRUE(job.rescale(parallelism));
    commit(0, 0);  // Stands for the broker forgetting the offset.
    EXPECT_TRUE(eventually([&] { return committed() == 1; }));
  }
}

TEST_F(KafkaCommits, WaitForATransactionalSinksOwnCommit) {
  struct Failing {
    void operator()(const std::string& /*line*/) { ++records; }
    int prepare_commit() { return std::exchange(records, 0); }
    void commit(int count) const {
      if (count == 0 || !fails) return;
      let_it_commit();
      throw std::runtime_error("the commit failed");
    }

    bool fails;
    int records = 0;
  };
  produce(0, "a\n");
  lines().rebalance().sink_to(Failing{true});
  EXPECT_THAT(error_of(env), HasSubstr("the commit failed"));
  EXPECT_EQ(committed(), 0);

  lines().rebalance().sink_to(Failing{false});
  const Job job = env.execute_async();
  EXPECT_TRUE(eventually([&] { return committed() == 1; }));
}

TEST_F(KafkaCommits, WaitUntilPulledResultsAreTaken) {
  produce(0, "a\n");
  auto pulled = lines().pull();
  const Job job = env.execute_async();
  EXPECT_TRUE(eventually([&] { return job.metrics().at("pull").records_in() == 1; }));
  let_it_commit();
  EXPECT_EQ(committed(), 0);
  EXPECT_EQ(pulled.next(), "a");
  EXPECT_TRUE(eventually([&] { return committed() == 1; }));
}

}  // namespace
}  // namespace millrace::test
