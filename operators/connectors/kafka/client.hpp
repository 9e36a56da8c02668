#pragma once

#include <millrace/engine/io/logger.hpp>
#include <millrace/operators/connectors/kafka/errors.hpp>
#include <millrace/operators/connectors/kafka/options.hpp>

#include <librdkafka/rdkafka.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>

namespace millrace::detail {

template <auto kDestroy>
struct DestroyWith {
  void operator()(auto* handle) const { kDestroy(handle); }
};

/// Owns one of librdkafka's objects.
template <class Handle, auto kDestroy>
using Held = std::unique_ptr<Handle, DestroyWith<kDestroy>>;

using PartitionList = Held<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
using EventQueue = Held<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using Received = Held<rd_kafka_message_t, rd_kafka_message_destroy>;
using TopicHandle = Held<rd_kafka_topic_t, rd_kafka_topic_destroy>;

using TopicPartition = std::pair<std::string, std::int32_t>;
using PartitionOffsets = std::map<TopicPartition, std::int64_t>;

struct TopicState {
  KafkaError error = RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
  int partitions = 0;
};
using TopicStates = std::map<std::string, TopicState>;

/// A broker that answers at all is given this many timeouts to find a leader or a coordinator.
inline constexpr int kTimeoutsForElection = 6;

PartitionList to_list(const std::vector<kafka::Offset>& offsets);

/// The same offset in each partition of some topics.
std::vector<kafka::Offset> every_partition(const std::map<std::string, int>& partition_counts, std::int64_t offset);

inline std::span<rd_kafka_topic_partition_t> items(const rd_kafka_topic_partition_list_t& list) {
  return {list.elems, static_cast<std::size_t>(list.cnt)};
}

inline int milliseconds_of(std::chrono::milliseconds time) {
  return static_cast<int>(std::min<std::int64_t>(time.count(), INT32_MAX));
}

/// A librdkafka consumer or producer. Any thread may use it.
class KafkaClient {
 public:
  /// `properties` win over `defaults`. Throws Error if librdkafka refuses one.
  KafkaClient(rd_kafka_type_t type, const std::string& servers, const kafka::Properties& defaults,
              const kafka::Properties& properties);
  KafkaClient(const KafkaClient&) = delete;
  KafkaClient& operator=(const KafkaClient&) = delete;

  /// Closing may wait a long time for a broker that is down, so it happens on another thread, and is not waited out.
  ~KafkaClient();

  rd_kafka_t* get() const { return handle_; }

  /// Until this is called, librdkafka's complaints are kept only for errors to quote.
  void log_to(const Logger& logger);

  /// Asks once about these topics, or about all if none is named.
  KafkaError describe(const std::vector<std::string>& topics, TopicStates& states,
                      std::chrono::milliseconds timeout) const;

  /// Asks each leader once what offset RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END stands for in its partitions.
  /// Unlike rd_kafka_query_watermark_offsets(), it keeps to the timeout.
  KafkaError resolve(const std::vector<kafka::Offset>& logical, PartitionOffsets& offsets,
                     std::chrono::milliseconds timeout) const;

  /// Repeats `request` while its error is retriable, for up to `patience`. Throws Error unless it succeeds.
  void retry(std::string_view action, std::chrono::milliseconds patience,
             const std::function<KafkaError()>& request) const;

  /// The number of partitions of each of these topics. Throws Error if this client may not `use` one, or it is missing.
  std::map<std::string, int> require_topics(const std::vector<std::string>& topics, std::string_view use,
                                            std::chrono::milliseconds timeout) const;

  /// For a consumer. Stopping drops what was prefetched.
  void start_fetching(const std::vector<kafka::Offset>& offsets) const;
  void stop_fetching(const std::vector<kafka::Offset>& partitions) const;

  /// For a producer: how many messages have been acknowledged, and whether all brokers have been down since the last.
  std::uint64_t acknowledged() const { return reports_->acknowledged; }
  bool has_lost_all_brokers() const { return reports_->all_brokers_down; }

  /// Stops the destructor from waiting for the client to close. Call it when a request is stuck.
  void abandon() { is_abandoned_ = true; }

  /// Throws Error if a message could not be delivered, or the client has met a fault that it cannot get over.
  void check() const;

  /// Throws Error, with the latest complaint, unless `error` is none.
  void require(KafkaError error, std::string_view action) const;

 private:
  /// Shared with librdkafka's threads, which may outlive the client.
  struct Reports {
    std::mutex mutex;
    std::optional<Logger> logger;
    std::string latest_complaint;
    std::string fault;
    std::atomic<std::uint64_t> acknowledged = 0;
    std::atomic<bool> all_brokers_down = false;
  };

  static void on_log(const rd_kafka_t* handle, int level, const char* facility, const char* text);
  static void on_error(rd_kafka_t* handle, int error, const char* text, void* erased);
  static void on_delivery(rd_kafka_t* handle, const rd_kafka_message_t* message, void* erased);

  std::string servers_;
  std::shared_ptr<Reports> reports_ = std::make_shared<Reports>();
  rd_kafka_t* handle_ = nullptr;
  std::atomic<bool> is_abandoned_ = false;
};

}  // namespace millrace::detail
