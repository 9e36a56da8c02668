// Serves a mock Kafka cluster on loopback until Ctrl-C, and prints its address.
// `./dev kafka [TOPIC[:PARTITIONS]...]` runs it.

#include <millrace/kafka.hpp>

#include <unistd.h>

#include <iostream>

int main(int argc, char** argv) {
  std::vector<std::string> topics(argv + 1, argv + argc);
  if (topics.empty()) topics = {"kafka2flink"};

  millrace::kafka::MockCluster cluster;
  for (const std::string& topic : topics) {
    const std::size_t colon = topic.find(':');
    cluster.create_topic(topic.substr(0, colon), colon == std::string::npos ? 4 : std::stoi(topic.substr(colon + 1)));
  }
  std::cout << cluster.servers() << '\n' << std::flush;
  while (true) pause();
}
