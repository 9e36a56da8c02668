#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

namespace millrace::kafka {

/// librdkafka's mock cluster of one broker, on loopback, for tests and for trying jobs out. It keeps only the newest 5
/// MiB of each partition, in memory.
class MockCluster {
 public:
  /// Kinds of request, by their numbers in Kafka's protocol.
  enum class Request : std::uint8_t {
    produce = 0,
    fetch = 1,
    list_offsets = 2,
    offset_commit = 8,
    offset_fetch = 9,
    find_coordinator = 10,
    init_producer_id = 22,
  };

  /// Listens on loopback until it is destroyed.
  MockCluster();
  ~MockCluster();

  /// What to give a source or a sink as its `servers`.
  std::string servers() const;

  /// Each partition keeps only its newest 5 MiB.
  void create_topic(const std::string& name, int partitions);

  /// A broker that is down drops its connections, and refuses new ones.
  void set_up(bool up);
  void set_delay(std::chrono::milliseconds delay);

  /// Has the broker refuse the next batch that a producer sends, for good.
  void reject_next_batch();

  /// Has the broker answer the next request of that kind with one of the protocol's error codes. Calls queue up.
  void fail_next(Request request, int error_code);

  /// Has the broker give this error code for the topic in its metadata, until that is set to 0.
  void set_topic_error(const std::string& name, int error_code);

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

}  // namespace millrace::kafka
