#include "kafka/broker.hpp"

#include <atomic>
#include <future>
#include <thread>

namespace millrace::test {
namespace {

using KafkaSource = KafkaTest;
using KafkaSourceFaults = MockKafkaTest;
using kafka::Source;

TEST_F(KafkaSource, SpreadsPartitionsAndKeepsEachInOrder) {
  using Row = std::tuple<int, std::int64_t>;
  for (int partition = 0; partition < kPartitions; ++partition)
    produce(partition, numbered_lines(500, std::to_string(partition) + ","));
  auto rows = env.read(Source(bounded_source()), Csv<Row>())
                  .map(std::identity{})
                  .set_parallelism(2)
                  .key_by<0>()
                  .max<1>()
                  .collect();
  const JobResult result = env.execute();
  std::array<std::vector<std::int64_t>, kPartitions> by_partition;
  for (const auto& [partition, n] : rows.take()) by_partition.at(static_cast<std::size_t>(partition)).push_back(n);
  EXPECT_THAT(by_partition, testing::Each(first_numbers(500)));
  for (const SubtaskMetrics& subtask : result.at("read_kafka").subtasks) EXPECT_GT(subtask.records_out, 0);
}

TEST_F(KafkaSource, ShowsItsLag) {
  produce(1, numbered_lines(5000));
  std::atomic<bool> may_go_on = false;
  env.set_parallelism(1).read(Source(source())).for_each([&](const std::string& /*line*/) {
    if (!may_go_on) std::this_thread::sleep_for(20ms);
  });
  const Job job = env.execute_async();
  const auto lag = [&] { return job.metrics().at("read_kafka").subtasks[0].lag; };
  EXPECT_TRUE(eventually([&] { return lag() > 4000U && lag() <= 5000U; }));
  may_go_on = true;
  EXPECT_TRUE(eventually([&] { return lag() == 0U; }));
}

TEST_F(KafkaSource, NamesThePartitionThatHoldsTimeBack) {
  for (int partition = 0; partition < kPartitions; ++partition) produce(partition, partition == 2 ? "5\n" : "70\n");
  env.read(Source(source()))
      .with_event_time([](const std::string& line) { return Timestamp(Duration(std::stoi(line))); }, ascending())
      .window_all(tumbling(10ms))
      .drop_late()
      .count()
      .discard();
  const Job job = env.execute_async();
  EXPECT_TRUE(eventually([&] { return job.metrics().at("count").watermark == Timestamp(4ms); }));
  EXPECT_EQ(job.metrics().at("count").slowest_input.value().part, "topic " + topic + " partition 2");
}

TEST_F(KafkaSource, StartsWhereItIsTold) {
  produce(0, "a\nb\n");
  EXPECT_THAT(results(env, env.read(Source(bounded_source()))), ElementsAre("a", "b"));
  produce(0, "c\n");
  kafka::SourceOptions options = bounded_source();
  options.properties["auto.offset.reset"] = "latest";
  EXPECT_THAT(results(env, env.read(Source(options))), ElementsAre("c"));
  options.start = kafka::StartFrom::earliest;
  EXPECT_THAT(results(env, env.read(Source(options))), ElementsAre("a", "b", "c"));
  options.start = kafka::StartFrom::latest;
  EXPECT_THAT(results(env, env.read(Source(options))), IsEmpty());
  options.offsets = {{topic, 0, 1}};
  EXPECT_THAT(results(env, env.read(Source(options))), ElementsAre("b", "c"));
}

TEST_F(KafkaSource, CommitsItsStartSoThatARestartSkipsNothing) {
  produce(0, "old\n");
  kafka::SourceOptions options = source();
  options.properties["auto.offset.reset"] = "latest";
  env.read(Source(options)).discard();
  env.execute_async().cancel();
  produce(1, "while down\n");
  options.stop_at_end = true;
  EXPECT_THAT(results(env, env.read(Source(options))), ElementsAre("while down"));
}

TEST_F(KafkaSource, CommitsOnlyWhatEverySinkHasFlushed) {
  struct Buffering {
    void operator()(const std::string& /*line*/) { holds_some = true; }
    void flush() const {
      if (holds_some) may_flush.wait();
    }

    std::shared_future<void> may_flush;
    bool holds_some = false;
  };
  std::promise<void> may_flush;
  produce(2, numbered_lines(10));
  const auto lines = env.read(Source(source()));
  lines.key_by(std::identity{}).sink_to(Buffering{may_flush.get_future().share()});
  lines.set_parallelism(1).map(std::identity{}).discard();
  const Job job = env.execute_async();
  EXPECT_TRUE(eventually([&] { return job.metrics().at("sink_to").records_in() > 0; }));
  std::this_thread::sleep_for(200ms);
  EXPECT_EQ(committed(), 0);
  may_flush.set_value();
  EXPECT_TRUE(eventually([&] { return committed() == 10; }));
}

TEST_F(KafkaSource, AFailedSinkCommitsNothing) {
  produce(0, "a\n");
  env.read(Source(source())).key_by(std::identity{}).for_each([](const std::string& /*line*/) {
    std::this_thread::sleep_for(100ms);
    throw std::runtime_error("bad");
  });
  EXPECT_THAT(error_of(env), HasSubstr("bad"));
  EXPECT_EQ(committed(), 0);
}

TEST_F(KafkaSource, AFileCountsOnlyOnceItIsPublished) {
  const Folder folder;
  produce(0, "a\nb\n");
  env.read(Source(source())).write_lines(folder / "all.txt");
  const Job job = env.execute_async();
  wait_until_stalled([&] { return job.metrics().records_read; });
  EXPECT_EQ(committed(), 0);
  job.stop();
  job.wait();
  EXPECT_EQ(committed(), 2);

  produce(0, "c\n");
  env.read(Source(source())).sink_to(RollingFiles{.path = folder / "part.txt", .max_age = 300ms});
  const Job rolling = env.execute_async();
  EXPECT_TRUE(eventually([&] { return committed() == 3; }));
  EXPECT_EQ(folder.read("part-000001.txt"), "c\n");
}

TEST_F(KafkaSource, AJobThatHoldsRecordsBackStaysAtItsStart) {
  produce(0, "a\na\na\n");
  env.read(Source(source())).key_by(std::identity{}).count_window(2).count().discard();
  const Job job = env.execute_async();
  wait_until_stalled([&] { return job.metrics().at("discard").records_in(); });
  job.stop();
  EXPECT_EQ(job.wait().status, JobStatus::stopped);
  EXPECT_EQ(committed(), 0);
}

TEST_F(KafkaSource, GivesMetadataAndTombstonesOnRequest) {
  kcat("-P -p 1 -K: -Z -H trace=7", "k:5\nk:\n");
  kafka::SourceOptions options = bounded_source();
  options.group.clear();
  const auto messages = results(env, env.read(Source(options), kafka::with_metadata(Json<int>())));
  ASSERT_EQ(messages.size(), 2);
  EXPECT_EQ(
      std::tuple(messages[0].topic, messages[0].partition, messages[0].offset, messages[0].key, messages[0].value),
      std::tuple(topic, 1, 0, Bytes("k"), 5));
  EXPECT_EQ(to_text(messages[0].headers), "[Header{name=trace, value=7}]");
  EXPECT_GT(messages[0].timestamp, std::chrono::system_clock::now() - 1h);
  EXPECT_EQ(messages[1].value, std::nullopt);

  env.read(Source(options), Json<int>()).discard();
  EXPECT_THAT(error_of(env), HasSubstr("partition 1 offset 1: the message is a tombstone"));
  options.skip_tombstones = true;
  EXPECT_THAT(results(env, env.read(Source(options), Json<int>())), ElementsAre(5));
}

TEST_F(KafkaSource, APoisonMessageCanBeDiverted) {
  produce(3, "1\n{\n3\n");
  const OutputTag<DeadLetter> tag("dead");
  const auto parsed = env.read(Source(bounded_source()), Json<int>()).malformed_to(tag);
  auto dead = parsed.side_output(tag).map(&DeadLetter::position).collect();
  EXPECT_THAT(results(env, parsed), ElementsAre(1, 3));
  EXPECT_THAT(dead.take(), ElementsAre("topic " + topic + " partition 3 offset 1"));
}

TEST_F(KafkaSource, WrongSettingsAreRefused) {
  const auto refusal = [this](const std::function<void(kafka::SourceOptions&)>& change) {
    kafka::SourceOptions options = source();
    change(options);
    return error_of([&] {
      env.read(Source(options)).discard();
      static_cast<void>(env.execute_async());
    });
  };
  EXPECT_THAT(refusal([](auto& options) { options.properties["enable.auto.commit"] = "true"; }),
              HasSubstr("would commit records before"));
  EXPECT_THAT(refusal([](auto& options) { options.properties["sasl.usrname"] = "me"; }),
              HasSubstr("property \"sasl.usrname\" is refused"));
  EXPECT_THAT(refusal([](auto& options) { options.topics = {"mistyped"}; }), HasSubstr("has no topic \"mistyped\""));
}

TEST_F(KafkaSourceFaults, AnExpiredOffsetFailsUnlessItMayBeSkipped) {
  EXPECT_THAT(results(env, env.read(Source(bounded_source()))), IsEmpty());
  produce(0, numbered_lines(80, std::string(100'000, 'x')));  // More than the mock keeps.
  env.read(Source(bounded_source())).discard();
  EXPECT_THAT(error_of(env), testing::ContainsRegex("partition 0 runs from offset [1-9][0-9]* to 80, so it does not "
                                                    "have offset 0. Set skip_expired.*--checkpoint-dir"));
  kafka::SourceOptions options = bounded_source();
  options.skip_expired = true;
  EXPECT_THAT(results(env, env.read(Source(options))).back(), testing::EndsWith("x79"));
}

TEST_F(KafkaSourceFaults, AnOffsetThatExpiresWhileTheJobRunsIsNoticed) {
  for (const bool skip : {false, true}) {
    kafka::SourceOptions options = source();
    options.start = kafka::StartFrom::latest;
    options.skip_expired = skip;
    options.properties["queued.min.messages"] = "1";
    std::promise<void> go_on;
    std::atomic<bool> saw_last = false;
    env.set_parallelism(1)
        .read(Source(options))
        .for_each([&saw_last, ready = go_on.get_future()](const std::string& line) {
          ready.wait();
          saw_last = line.ends_with("x119");
        });
    const Job job = env.execute_async();
    produce(0, "first\n");
    EXPECT_TRUE(eventually([&] { return job.metrics().records_read > 0; }));
    produce(0, numbered_lines(120, std::string(100'000, 'x')));
    go_on.set_value();
    EXPECT_TRUE(eventually([&] { return saw_last || job.metrics().status != JobStatus::running; }));
    job.stop();
    EXPECT_THAT(error_of([&] { job.wait(); }), HasSubstr(skip ? "no error" : "Set skip_expired"));
  }
}

TEST_F(KafkaSourceFaults, ABrokerThatIsDownIsReportedAndDoesNotHoldUpAStop) {
  produce(0, "a\n");
  const Pulled<std::string> lines = env.read(Source([this] {
                                         kafka::SourceOptions options = source();
                                         options.timeout = 2s;
                                         return options;
                                       }()))
                                        .set_parallelism(1)
                                        .pull();
  const Job job = env.execute_async();
  EXPECT_EQ(lines.next(), "a");
  mock->set_up(false);
  job.stop();
  EXPECT_EQ(job.wait().status, JobStatus::stopped);

  kafka::SourceOptions options = source();
  options.timeout = 200ms;
  env.read(Source(options)).discard();
  EXPECT_THAT(error_of(env), HasSubstr("cannot reach Kafka at " + servers));
}

TEST_F(KafkaSourceFaults, ABrokerThatDiesAmidABacklogDoesNotHoldUpACancel) {
  for (int part = 0; part < 10; ++part) produce(0, numbered_lines(100, std::string(1000, 'x')));
  kafka::SourceOptions options = source();
  options.properties = {{"queued.min.messages", "1"}, {"fetch.message.max.bytes", "1000"}};
  std::atomic<bool> down = false;
  env.set_parallelism(1).read(Source(options)).for_each([&](const std::string& /*line*/) {
    if (!down.exchange(true)) mock->set_up(false);
  });
  const Job job = env.execute_async();
  EXPECT_TRUE(eventually([&] { return down.load(); }));
  wait_until_stalled([&] { return job.metrics().records_read; });
  job.cancel();
  EXPECT_EQ(job.wait().status, JobStatus::cancelled);
}

TEST_F(KafkaSource, ResultsThatWereNeverPulledAreReadAgain) {
  produce(0, "a\nb\n");
  const Pulled<std::string> untaken = env.read(Source(bounded_source())).pull();
  env.execute_async().wait();
  EXPECT_THAT(results(env, env.read(Source(bounded_source()))), ElementsAre("a", "b"));
}

Timestamp time_of(std::int64_t millis) { return Timestamp(Duration(millis)); }

std::int64_t parse_number(const std::string& line) { return std::stoll(line); }

TEST_F(KafkaSource, EachPartitionHasItsOwnWatermarkAndEmptyOnesGoIdle) {
  produce(0, "100\n110\n900\n");
  produce(1, "1\n2\n105\n900\n");
  for (const int parallelism : {1, 6}) {
    kafka::SourceOptions options = source();
    options.group.clear();
    const auto sums = env.set_parallelism(parallelism)
                          .read(Source(options))
                          .map(parse_number)
                          .with_event_time(time_of, ascending().idle_after(300ms))
                          .window_all(tumbling(100ms))
                          .drop_late()
                          .reduce(std::plus<std::int64_t>{})
                          .pull();
    const Job job = env.execute_async();
    EXPECT_EQ(sums.next(), 3);
    EXPECT_EQ(sums.next(), 315);
    job.cancel();
    job.wait();
  }
}

TEST_F(KafkaSource, ABurstToIdlePartitionsMakesNoRecordLate) {
  for (const int parallelism : {1, 4}) {
    const auto clock = std::make_shared<ManualClock>(time_of(1'000'000));
    kafka::SourceOptions options = source();
    options.start = kafka::StartFrom::latest;
    const auto counts = env.set_parallelism(parallelism)
                            .set_clock(clock)
                            .read(Source(options))
                            .map(parse_number)
                            .with_event_time(time_of, ascending().idle_after(1s))
                            .window_all(tumbling(1s))
                            .drop_late()
                            .count()
                            .pull();
    const Job job = env.execute_async();
    // Time reaches the one record only once all the other partitions are idle.
    produce(kPartitions - 1, "0\n");
    ASSERT_TRUE(eventually([&] {
      clock->advance(1s);
      return job.metrics().at("count").watermark == time_of(-1);
    }));
    for (int partition = 0; partition < kPartitions; ++partition) produce(partition, numbered_lines(1200));
    EXPECT_EQ(counts.next(), 4001);
  }
}

TEST_F(KafkaSource, HoldingBackAPartitionThatIsAheadLosesNothing) {
  produce(0, numbered_lines(3000));
  produce(1, numbered_lines(3000, "1"));
  auto counts = env.set_parallelism(1)
                    .set_tuning({64, 64})
                    .read(Source(bounded_source()))
                    .map(parse_number)
                    .with_event_time(time_of, ascending().max_drift(50ms))
                    .window_all(tumbling(1h))
                    .count()
                    .collect();
  env.execute();
  EXPECT_THAT(counts.take(), ElementsAre(6000));
}

// The mock cannot add partitions. So the client is given two clusters, and the one with the wider topic takes over.
TEST_F(KafkaSourceFaults, PartitionsAddedWhileTheJobRunsAreReadFromTheirStart) {
  kafka::MockCluster narrow;
  narrow.create_topic(topic, 1);
  produce(3, "in a new partition\n");
  mock->set_up(false);
  kafka::SourceOptions options = source();
  options.servers = narrow.servers() + "," + servers;
  options.start = kafka::StartFrom::latest;
  options.discovery_interval = 50ms;
  options.group.clear();
  options.properties["reconnect.backoff.max.ms"] = "100";
  const Pulled<std::string> lines = env.read(Source(options)).pull();
  const Job job = env.execute_async();
  narrow.set_up(false);
  mock->set_up(true);
  EXPECT_EQ(lines.next(), "in a new partition");
}

TEST_F(KafkaSource, PartitionsAddedWhileTheJobWasDownAreReadFromTheirStart) {
  produce(0, "done\n");
  produce(3, "in a new partition\n");
  commit(0, 1);
  kafka::SourceOptions options = bounded_source();
  options.properties["auto.offset.reset"] = "latest";
  EXPECT_THAT(results(env, env.read(Source(options))), ElementsAre("in a new partition"));
}

}  // namespace
}  // namespace millrace::test
