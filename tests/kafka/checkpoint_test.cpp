#include "kafka/broker.hpp"
#include "support/resumable.hpp"

namespace millrace::test {
namespace {

class KafkaCheckpoints : public KafkaTest {
 protected:
  void SetUp() override {
    env.set_checkpoint_dir(folder / "checkpoints").set_checkpoint_interval(1h).set_log_level(LogLevel::off);
  }

  static void await_records(const Job& job, std::uint64_t count) {
    ASSERT_TRUE(eventually([&] { return job.metrics().records_read >= count; }));
  }

  Folder folder;
};

TEST_F(KafkaCheckpoints, AFinishedJobIsRefusedOnceItsTopicHasGainedMessages) {
  const auto run = [&] {
    env.read(kafka::Source(bounded_source())).discard();
    return error_of(env);
  };
  produce(0, "a\n");
  EXPECT_EQ(run(), "no error");
  EXPECT_EQ(run(), "no error");
  produce(1, "b\n");
  EXPECT_THAT(run(), HasSubstr("has gained messages"));
}

TEST_F(KafkaCheckpoints, OffsetsAreCommittedAfterTheCheckpointAndItHasTheLastWord) {
  const auto start = [&](int parallelism) {
    env.set_parallelism(parallelism)
        .read(kafka::Source(source()))
        .key_by([](const std::string&) { return 0; })
        .until_end()
        .count()
        .write_lines(folder / "count");
    return env.execute_async();
  };
  produce(0, "a\nb\n");
  produce(3, "c\n");
  {
    const Job job = start(3);
    await_records(job, 3);
    EXPECT_EQ(committed(), 0);
    job.checkpoint();
    EXPECT_TRUE(eventually([&] { return committed() == 3; }));
  }
  commit(0, 0);
  produce(1, "d\n");
  const Job job = start(2);
  await_records(job, 1);
  ASSERT_TRUE(job.rescale(1));
  produce(0, "e\n");
  await_records(job, 2);
  job.drain();
  job.wait();
  EXPECT_EQ(folder.read("count"), "(0,5)\n");
  EXPECT_EQ(committed(), 5);
}

TEST_F(KafkaCheckpoints, EachPartitionKeepsItsWatermarkWhereverItMoves) {
  using Row = std::tuple<int, Timestamp>;
  const auto late_of = [&](int parallelism, std::uint64_t records) {
    const auto rows = env.set_parallelism(parallelism).read(kafka::Source(source()), Csv<Row>());
    rows.with_event_time<1>(ascending()).key_by<0>().window(tumbling(1s)).drop_late().count().discard();
    const Job job = env.execute_async();
    await_records(job, records);
    job.stop();
    return job.wait().at("count").late();
  };
  produce(0, "0,2020-01-01T00:00:50Z\n");
  produce(1, "0,2020-01-01T00:00:10Z\n");
  EXPECT_EQ(late_of(3, 2), 0);
  for (const int partition : {0, 1}) produce(partition, "0,2020-01-01T00:00:30Z\n");
  EXPECT_EQ(late_of(2, 2), 1);
}

TEST_F(KafkaCheckpoints, ARestoreOntoARecreatedTopicIsRefusedWithACureThatWorks) {
  const auto read = [&](std::uint64_t records) {
    env.read(kafka::Source(source())).uid("lines").discard();
    const Job job = env.execute_async();
    EXPECT_TRUE(eventually([&] { return job.metrics().records_read >= records; }));
    job.stop();
    return job.wait().records_read;
  };
  const auto is_refusal =
      AllOf(HasSubstr(topic + " has been deleted and created again"), HasSubstr("--discard-state 'lines'"));
  produce(3, numbered_lines(30, "old "));
  read(30);
  // With too few partitions, with too few messages, and then with enough.
  for (const auto& [partitions, messages] : {std::pair(1, 60), {kPartitions, 10}, {kPartitions, 60}}) {
    recreate_topic(partitions);
    produce(partitions - 1, numbered_lines(messages, "new "));
    EXPECT_THAT(error_of([&] { read(0); }), is_refusal);
  }
  env.discard_state("lines");
  EXPECT_EQ(read(60), 60);
}

// The fixture was saved after a, b and c, by a release that kept no fingerprints of messages. It may never be changed.
TEST_F(KafkaCheckpoints, PositionsFromTheFirstReleaseAreRestored) {
  if (!mock) GTEST_SKIP() << "this needs a topic of a given name";
  mock->create_topic(topic = "words", kPartitions);
  produce(0, "a\nb\nd\n");
  produce(3, "c\ne\n");
  const auto counts = env.restore_from(KAFKA_FIXTURES "/without-fingerprints")
                          .read(kafka::Source(bounded_source()))
                          .uid("words")
                          .key_by([](const std::string&) { return 0; })
                          .count()
                          .uid("count")
                          .pull();
  const Job job = env.execute_async();
  EXPECT_EQ(to_text(counts.next().value()), "(0,4)");
  EXPECT_EQ(to_text(counts.next().value()), "(0,5)");
  EXPECT_EQ(job.wait().records_read, 2);
}

TEST_F(KafkaCheckpoints, TheSinkIsFlushedBeforeACheckpointIsComplete) {
  kafka::SinkOptions options = sink();
  options.properties = {{"linger.ms", "20000"}};
  const PushSource<std::string> source;
  env.from_source(source).without_replay().sink_to(kafka::Sink(options));
  const Job job = env.execute_async();
  source.push("hello");
  await_records(job, 1);
  job.checkpoint();
  EXPECT_THAT(kcat("-C -e -q"), ElementsAre("hello"));
}

}  // namespace
}  // namespace millrace::test
