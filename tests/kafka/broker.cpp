#include "kafka/broker.hpp"

#include <librdkafka/rdkafka.h>

#include <cstdlib>
#include <random>

namespace millrace::test {
namespace {

using Client = std::unique_ptr<rd_kafka_t, decltype(&rd_kafka_destroy)>;

using List = std::unique_ptr<rd_kafka_topic_partition_list_t, decltype(&rd_kafka_topic_partition_list_destroy)>;

List empty_list() { return {rd_kafka_topic_partition_list_new(0), rd_kafka_topic_partition_list_destroy}; }

Client connect(const std::string& servers, const std::string& group) {
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  rd_kafka_conf_set(conf, "bootstrap.servers", servers.c_str(), nullptr, 0);
  rd_kafka_conf_set(conf, "group.id", group.c_str(), nullptr, 0);
  return {rd_kafka_new(RD_KAFKA_CONSUMER, conf, nullptr, 0), rd_kafka_destroy};
}

/// Sends an admin request about one topic, and says whether that went well.
template <class Send, class Results>
bool administer(const std::string& servers, Send send, Results results) {
  const Client client = connect(servers, "admin");
  rd_kafka_queue_t* answers = rd_kafka_queue_new(client.get());
  send(client.get(), answers);
  rd_kafka_event_t* answer = rd_kafka_queue_poll(answers, -1);
  std::size_t count = 0;
  const bool is_done = rd_kafka_event_error(answer) == RD_KAFKA_RESP_ERR_NO_ERROR &&
                       rd_kafka_topic_result_error(*results(answer, &count)) == RD_KAFKA_RESP_ERR_NO_ERROR;
  rd_kafka_event_destroy(answer);
  rd_kafka_queue_destroy(answers);
  return is_done;
}

void create_real_topic(const std::string& servers, const std::string& topic, int partitions) {
  rd_kafka_NewTopic_t* wanted = rd_kafka_NewTopic_new(topic.c_str(), partitions, 1, nullptr, 0);
  const auto send = [&](rd_kafka_t* client, rd_kafka_queue_t* answers) {
    rd_kafka_CreateTopics(client, &wanted, 1, nullptr, answers);
  };
  EXPECT_TRUE(administer(servers, send, rd_kafka_CreateTopics_result_topics));
  rd_kafka_NewTopic_destroy(wanted);
}

void delete_real_topic(const std::string& servers, const std::string& topic) {
  rd_kafka_DeleteTopic_t* unwanted = rd_kafka_DeleteTopic_new(topic.c_str());
  const auto send = [&](rd_kafka_t* client, rd_kafka_queue_t* answers) {
    rd_kafka_DeleteTopics(client, &unwanted, 1, nullptr, answers);
  };
  EXPECT_TRUE(administer(servers, send, rd_kafka_DeleteTopics_result_topics));
  rd_kafka_DeleteTopic_destroy(unwanted);
}

}  // namespace

std::string numbered_lines(int count, const std::string& prefix) {
  std::string lines;
  for (int n = 0; n < count; ++n) lines += prefix + std::to_string(n) + '\n';
  return lines;
}

KafkaTest::KafkaTest() : topic(fmt::format("millrace-test-{:08x}", std::random_device()())) {
  env.set_parallelism(3).set_log_level(LogLevel::error);
  if (const char* real = std::getenv("KAFKA_BOOTSTRAP_SERVERS")) {  // NOLINT(concurrency-mt-unsafe)
    create_real_topic(servers = real, topic, kPartitions);
  } else {
    mock.emplace().create_topic(topic, kPartitions);
    servers = mock->servers();
  }
}

std::vector<std::string> KafkaTest::kcat(const std::string& arguments, const std::string& input) const {
  const Folder folder;
  const std::string command = fmt::format("kcat -q -b {} -t {} -X fetch.wait.max.ms=10 {} <{} >{}", servers, topic,
                                          arguments, folder.write("in", input).string(), (folder / "out").string());
  // NOLINTNEXTLINE(bugprone-command-processor,cert-env33-c,concurrency-mt-unsafe): the command is the test's own
  EXPECT_EQ(std::system(command.c_str()), 0) << command;
  std::vector<std::string> lines;
  std::istringstream output(folder.read("out"));
  for (std::string line; std::getline(output, line);) lines.push_back(line);
  return lines;
}

void KafkaTest::produce(int partition, const std::string& lines) const {
  kcat(fmt::format("-P -p {}", partition), lines);
}

void KafkaTest::delete_topic() {
  if (mock) return mock->set_topic_error(topic, RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
  delete_real_topic(servers, topic);
}

void KafkaTest::recreate_topic(int partitions) {
  if (mock) {
    mock.emplace().create_topic(topic, partitions);
    servers = mock->servers();
  } else {
    delete_real_topic(servers, topic);
    create_real_topic(servers, topic, partitions);
  }
}

kafka::SourceOptions KafkaTest::source() const {
  return {.servers = servers,
          .topics = {topic},
          .group = topic,
          .properties = {{"fetch.wait.max.ms", "10"}},
          .commit_interval = 10ms};
}

kafka::SourceOptions KafkaTest::bounded_source() const {
  kafka::SourceOptions options = source();
  options.stop_at_end = true;
  return options;
}

void KafkaTest::commit(int partition, std::int64_t offset) const {
  const List list = empty_list();
  rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = offset;
  EXPECT_EQ(rd_kafka_commit(connect(servers, topic).get(), list.get(), 0), RD_KAFKA_RESP_ERR_NO_ERROR);
}

std::int64_t KafkaTest::committed() const {
  const List list = empty_list();
  rd_kafka_topic_partition_list_add_range(list.get(), topic.c_str(), 0, kPartitions - 1);
  EXPECT_EQ(rd_kafka_committed(connect(servers, topic).get(), list.get(), 20'000), RD_KAFKA_RESP_ERR_NO_ERROR);
  std::int64_t total = 0;
  for (const rd_kafka_topic_partition_t& partition : std::span(list->elems, kPartitions)) total += partition.offset;
  return total;
}

}  // namespace millrace::test
