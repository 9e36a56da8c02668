#pragma once

#include <chrono>
#include <memory>
#include <string>

namespace millrace::kafka {

/// librdkafka's mock cluster of one broker, on loopback, for tests and for trying jobs out. It keeps only the newest 5
/// MiB of each partition, in memory.
class MockCluster {
 public:
  MockCluster();
  ~MockCluster();

  std::string servers() const;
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
