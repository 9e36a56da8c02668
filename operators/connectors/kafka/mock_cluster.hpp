#pragma once

#include <chrono>
#include <memory>
#include <string>

namespace millrace::kafka {

/// librdkafka's mock cluster of one broker, on loopback, for tests and for trying jobs out. It keeps only the newest 5
/// MiB of each partition, in memory.
class MockCluster {
 public:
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

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace millrace::kafka
