#pragma once

#include <millrace/kafka.hpp>

#include "support/support.hpp"

namespace millrace::test {

/// A test with a Kafka topic of its own, on the mock cluster or at KAFKA_BOOTSTRAP_SERVERS. kcat is the other client.
class KafkaTest : public testing::Test {
 protected:
  static constexpr int kPartitions = 4;

  KafkaTest();

  /// Runs kcat on the topic, and returns the lines that it prints.
  std::vector<std::string> kcat(const std::string& arguments, const std::string& input = "") const;

  /// Each line is a message.
  void produce(int partition, const std::string& lines) const;

  /// Deletes the topic. The mock cannot, but can say that it has none.
  void delete_topic();

  /// Leaves an empty topic of the same name. For the mock it is in a new cluster, so no client may be running.
  void recreate_topic(int partitions = kPartitions);

  kafka::SourceOptions source() const;
  kafka::SourceOptions bounded_source() const;
  kafka::SinkOptions sink() const { return {servers, topic}; }

  /// The sum of the group's offsets, which is negative if a partition has none.
  std::int64_t committed() const;
  void commit(int partition, std::int64_t offset) const;

  std::optional<kafka::MockCluster> mock;
  std::string servers;
  std::string topic;
  Environment env;
};

/// For faults that only the mock can be made to have.
class MockKafkaTest : public KafkaTest {
 protected:
  void SetUp() override {
    if (!mock) GTEST_SKIP() << "this needs the mock cluster";
  }
};

/// For what the mock lacks.
class RealKafkaTest : public KafkaTest {
 protected:
  void SetUp() override {
    if (mock) GTEST_SKIP() << "this needs a broker at KAFKA_BOOTSTRAP_SERVERS";
  }
};

std::string numbered_lines(int count, const std::string& prefix = "");

}  // namespace millrace::test
