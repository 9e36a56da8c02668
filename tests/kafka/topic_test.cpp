// Topics that vanish or are replaced, and topics and groups that a job may not use.

#include "kafka/broker.hpp"

#include <librdkafka/rdkafka.h>

#include <memory>
#include <thread>

namespace millrace::test {
namespace {

using KafkaTopic = KafkaTest;
using KafkaTopicFaults = MockKafkaTest;
using RealKafkaTopic = RealKafkaTest;

std::string failure_of(const Job& job) {
  EXPECT_TRUE(eventually([&] { return job.metrics().status != JobStatus::running; }));
  job.cancel();
  return error_of([&] { job.wait(); });
}

TEST_F(KafkaTopic, ThatIsDeletedFailsItsSource) {
  produce(0, "a\n");
  kafka::SourceOptions options = source();
  options.timeout = 1s;
  options.discovery_interval = 50ms;
  const Pulled<std::string> lines = env.read(kafka::Source(options)).pull();
  const Job job = env.execute_async();
  EXPECT_EQ(lines.next(), "a");
  delete_topic();
  EXPECT_THAT(failure_of(job), AllOf(HasSubstr("topic " + topic), HasSubstr("deleted")));
}

TEST_F(RealKafkaTopic, ThatIsDeletedFailsItsSinkAndIsNotCreatedAgain) {
  // A leader takes messages for a moment after the deletion is acknowledged, so they must keep coming.
  const auto trickle = [](Collector<int>& out) {
    std::this_thread::sleep_for(10ms);
    out.emit(1);
    return true;
  };
  env.from_source<int>(trickle).sink_to(kafka::Sink(sink()));
  const Job job = env.execute_async();
  EXPECT_THAT(kcat("-C -c 1"), ElementsAre("1"));
  delete_topic();
  EXPECT_THAT(failure_of(job), AllOf(HasSubstr("topic " + topic), HasSubstr("deleted")));
}

// The mock cannot delete a topic. So the client is given two clusters, and the one with the other messages takes over.
TEST_F(KafkaTopicFaults, ThatIsReplacedByALongerOneFailsItsSource) {
  kafka::MockCluster successor;
  successor.create_topic(topic, kPartitions);
  produce(0, numbered_lines(30, "old "));
  servers = successor.servers();
  produce(0, numbered_lines(60, "new "));
  successor.set_up(false);
  servers += "," + mock->servers();
  kafka::SourceOptions options = source();
  options.group.clear();
  options.discovery_interval = 50ms;
  options.properties["reconnect.backoff.max.ms"] = "100";
  env.read(kafka::Source(options)).discard();
  const Job job = env.execute_async();
  ASSERT_TRUE(eventually([&] { return job.metrics().records_read == 30; }));
  job.rescale(2);
  mock->set_up(false);
  successor.set_up(true);
  EXPECT_THAT(failure_of(job), HasSubstr("topic " + topic + " has been deleted and created again"));
}

TEST_F(RealKafkaTopic, ThatIsRecreatedFailsItsSourceHoweverFarItIsFilled) {
  for (const int messages : {10, 600}) {
    produce(0, numbered_lines(300, "old "));
    kafka::SourceOptions options = source();
    options.group.clear();
    env.read(kafka::Source(options)).discard();
    const Job job = env.execute_async();
    ASSERT_TRUE(eventually([&] { return job.metrics().records_read >= 300; }));
    recreate_topic();
    produce(0, numbered_lines(messages, "new "));
    EXPECT_THAT(failure_of(job), HasSubstr("topic " + topic + " has been deleted and created again"));
  }
}

TEST_F(KafkaTopicFaults, ThatMayNoLongerBeReadFailsItsSource) {
  kafka::SourceOptions options = source();
  options.timeout = 1s;
  options.discovery_interval = 50ms;
  const auto names_the_right = AllOf(HasSubstr("topic " + topic), HasSubstr("Grant this client the right"));
  env.read(kafka::Source(options)).discard();
  const Job fetching = env.execute_async();
  for (int times = 0; times < 10; ++times)
    mock->fail_next(kafka::MockCluster::Request::fetch, RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
  EXPECT_THAT(failure_of(fetching), names_the_right);

  recreate_topic();
  options.servers = servers;
  env.read(kafka::Source(options)).discard();
  const Job describing = env.execute_async();
  mock->set_topic_error(topic, RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
  EXPECT_THAT(failure_of(describing), names_the_right);
}

TEST_F(KafkaTopicFaults, WithAMessageThatIsTooLargeToFetchFailsItsSource) {
  produce(0, std::string(100'000, 'x') + '\n');
  kafka::SourceOptions options = bounded_source();
  options.properties = {
      {"message.max.bytes", "1000"}, {"fetch.max.bytes", "1000"}, {"receive.message.max.bytes", "10000"}};
  env.read(kafka::Source(options)).discard();
  EXPECT_THAT(error_of(env), HasSubstr("receive.message.max.bytes"));
}

class KafkaGroup : public MockKafkaTest {
 protected:
  void deny_every_group() {
    for (int times = 0; times < 1000; ++times)
      mock->fail_next(kafka::MockCluster::Request::find_coordinator, RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED);
  }
};

TEST_F(KafkaGroup, IsNotNeededWhereAccessRulesAllowNone) {
  produce(0, "a\n");
  deny_every_group();
  kafka::SourceOptions options = bounded_source();
  options.group.clear();
  EXPECT_THAT(results(env, env.read(kafka::Source(options))), ElementsAre("a"));
}

TEST_F(KafkaGroup, ThatIsDeniedIsNamedAsTheCause) {
  deny_every_group();
  kafka::SourceOptions options = bounded_source();
  options.timeout = 1s;
  env.read(kafka::Source(options)).discard();
  EXPECT_THAT(error_of(env), AllOf(HasSubstr("group \"" + topic), HasSubstr("Grant this client READ on the group")));
}

TEST_F(KafkaGroup, WithALiveMemberIsNamedAsTheCause) {
  mock->fail_next(kafka::MockCluster::Request::offset_commit, RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID);
  env.read(kafka::Source(bounded_source())).discard();
  EXPECT_THAT(error_of(env), AllOf(HasSubstr("group \"" + topic), HasSubstr("has a live member")));
}

TEST_F(RealKafkaTopic, WithAnOpenTransactionAcceptsACommittedOffsetBeyondIt) {
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  rd_kafka_conf_set(conf, "bootstrap.servers", servers.c_str(), nullptr, 0);
  rd_kafka_conf_set(conf, "transactional.id", topic.c_str(), nullptr, 0);
  const std::unique_ptr<rd_kafka_t, decltype(&rd_kafka_destroy)> writer(
      rd_kafka_new(RD_KAFKA_PRODUCER, conf, nullptr, 0), rd_kafka_destroy);
  ASSERT_EQ(rd_kafka_init_transactions(writer.get(), -1), nullptr);
  ASSERT_EQ(rd_kafka_begin_transaction(writer.get()), nullptr);
  rd_kafka_producev(writer.get(), RD_KAFKA_VTYPE_TOPIC, topic.c_str(), RD_KAFKA_VTYPE_PARTITION, 0, RD_KAFKA_VTYPE_END);
  rd_kafka_flush(writer.get(), -1);
  produce(0, "done\nwanted\n");
  commit(0, 2);
  const Pulled<std::string> lines = env.read(kafka::Source(source())).pull();
  const Job job = env.execute_async();
  ASSERT_EQ(rd_kafka_commit_transaction(writer.get(), -1), nullptr);
  EXPECT_EQ(lines.next(), "wanted");
}

}  // namespace
}  // namespace millrace::test
