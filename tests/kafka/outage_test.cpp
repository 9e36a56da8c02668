// Brokers that restart, hang or are far away.

#include "kafka/broker.hpp"

#include <librdkafka/rdkafka.h>

#include <thread>

namespace millrace::test {
namespace {

using KafkaOutage = MockKafkaTest;
using Request = kafka::MockCluster::Request;

struct Refusal {
  Request request;
  rd_kafka_resp_err_t error;
};

class KafkaRefusal : public MockKafkaTest, public testing::WithParamInterface<Refusal> {};

TEST_P(KafkaRefusal, IsTriedAgain) {
  produce(0, "a\nb\n");
  mock->create_topic("copies", 1);
  // More often than librdkafka tries by itself.
  for (int times = 0; times < 4; ++times) mock->fail_next(GetParam().request, GetParam().error);
  kafka::SourceOptions options = bounded_source();
  const kafka::Properties hasty{{"retry.backoff.ms", "5"}};
  options.properties["fetch.error.backoff.ms"] = "5";
  env.read(kafka::Source(options)).sink_to(kafka::Sink({servers, "copies", hasty}));
  env.execute();
  EXPECT_EQ(committed(), 2);
  topic = "copies";
  EXPECT_THAT(kcat("-C -e"), ElementsAre("a", "b"));
}

INSTANTIATE_TEST_SUITE_P(
    , KafkaRefusal,
    testing::Values(Refusal{Request::list_offsets, RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION},
                    Refusal{Request::list_offsets, RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE},
                    Refusal{Request::list_offsets, RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART},
                    Refusal{Request::offset_fetch, RD_KAFKA_RESP_ERR_NOT_COORDINATOR},
                    Refusal{Request::offset_fetch, RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS},
                    Refusal{Request::offset_commit, RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS},
                    Refusal{Request::find_coordinator, RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS},
                    Refusal{Request::fetch, RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT},
                    Refusal{Request::fetch, RD_KAFKA_RESP_ERR_UNKNOWN_LEADER_EPOCH},
                    Refusal{Request::produce, RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS}),
    [](const auto& info) {
      return fmt::format("{}_{}", static_cast<int>(info.param.request), rd_kafka_err2name(info.param.error));
    });

TEST_F(KafkaOutage, ATopicWithNoLeaderYetIsAwaited) {
  produce(0, "a\n");
  mock->set_topic_error(topic, RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE);
  const std::jthread election([this] {
    std::this_thread::sleep_for(200ms);
    mock->set_topic_error(topic, 0);
  });
  EXPECT_THAT(results(env, env.read(kafka::Source(bounded_source()))), ElementsAre("a"));
}

TEST_F(KafkaOutage, IsShownAsTroubleUntilItIsOver) {
  mock->create_topic("copies", 1);
  const kafka::Properties hasty{{"reconnect.backoff.max.ms", "100"}};
  kafka::SourceOptions options = source();
  options.properties = hasty;
  options.timeout = 1s;
  const PushSource<int> pushed;
  env.read(kafka::Source(options)).discard();
  env.from_source(pushed).sink_to(kafka::Sink({servers, "copies", hasty}));
  const Job job = env.execute_async();
  const auto both_show = [&](const std::string& trouble) {
    const JobResult metrics = job.metrics();
    return metrics.at("read_kafka").trouble() == trouble && metrics.at("write_kafka").trouble() == trouble;
  };
  mock->set_up(false);
  pushed.push(1);
  EXPECT_TRUE(eventually([&] { return both_show("no broker of " + servers + " can be reached"); }));
  mock->set_up(true);
  EXPECT_TRUE(eventually([&] { return both_show(""); }));
}

// A request for each partition would take over three minutes, and fail the test as a hang.
TEST_F(KafkaOutage, OneRequestServesAllPartitionsAtTheStart) {
  mock->create_topic(topic = "wide", 2000);
  mock->set_delay(50ms);
  kafka::SourceOptions options = bounded_source();
  options.group.clear();
  EXPECT_THAT(results(env, env.read(kafka::Source(options))), IsEmpty());
}

// Two seconds for each subtask would be over three minutes, and fail the test as a hang.
TEST_F(KafkaOutage, AStopWaitsOnceForABrokerThatIsDown) {
  mock->create_topic(topic = "wide", 100);
  kafka::SourceOptions options = source();
  options.timeout = 2s;
  env.set_parallelism(100).read(kafka::Source(options)).discard();
  const Job job = env.execute_async();
  mock->set_up(false);
  job.stop();
  EXPECT_EQ(job.wait().status, JobStatus::stopped);
}

TEST_F(KafkaOutage, TimeDoesNotAdvanceWhileTheBrokerHangs) {
  const auto clock = std::make_shared<ManualClock>(Timestamp(1h));
  for (int partition = 0; partition < kPartitions; ++partition) produce(partition, "1\n");
  kafka::SourceOptions options = source();
  options.timeout = 1s;
  env.set_clock(clock)
      .read(kafka::Source(options), Json<int>())
      .with_event_time([](int time) { return Timestamp(Duration(time)); }, ascending().advance_when_idle(1s))
      .window_all(tumbling(1h))
      .drop_late()
      .count()
      .discard();
  const Job job = env.execute_async();
  const auto watermark = [&] { return job.metrics().at("count").watermark; };
  ASSERT_TRUE(eventually([&] { return watermark() == Timestamp(); }));
  mock->set_delay(1h);
  ASSERT_TRUE(eventually([&] { return !job.metrics().at("read_kafka").trouble().empty(); }));
  clock->advance(6s);
  std::this_thread::sleep_for(300ms);
  EXPECT_EQ(watermark(), Timestamp());
}

}  // namespace
}  // namespace millrace::test
