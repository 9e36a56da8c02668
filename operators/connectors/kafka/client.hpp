#pragma once

#include <millrace/engine/core/logger.hpp>
#include <millrace/operators/connectors/kafka/options.hpp>

#include <librdkafka/rdkafka.h>

#include <functional>
#include <memory>
#include <mutex>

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

PartitionList to_list(const std::vector<kafka::Offset>& offsets);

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

  /// The number of partitions of one topic, or of each if it is null. Throws Error if no broker answers in time.
  std::map<std::string, int> partition_counts(const char* topic, std::chrono::milliseconds timeout) const;

  /// The number of partitions of each of these topics. Throws Error if this client may not `use` one, or it is missing.
  std::map<std::string, int> require_topics(const std::vector<std::string>& topics, std::string_view use,
                                            std::chrono::milliseconds timeout) const;

  /// The offset that RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END stands for. Throws Error if no broker answers in
  /// time, a limit that rd_kafka_query_watermark_offsets() does not keep.
  std::int64_t resolve(const kafka::Offset& logical, std::chrono::milliseconds timeout) const;

  /// Throws Error if a message could not be delivered, or the client has met a fault that it cannot get over.
  void check() const;

  /// Throws Error, with the latest complaint, unless `error` is none.
  void require(rd_kafka_resp_err_t error, std::string_view action) const;

 private:
  /// Shared with librdkafka's threads, which may outlive the client.
  struct Reports {
    std::mutex mutex;
    std::optional<Logger> logger;
    std::string latest_complaint;
    std::string failed_delivery;
  };

  static void on_log(const rd_kafka_t* handle, int level, const char* facility, const char* text);
  static void on_delivery(rd_kafka_t* handle, const rd_kafka_message_t* message, void* erased);

  std::string servers_;
  std::shared_ptr<Reports> reports_ = std::make_shared<Reports>();
  rd_kafka_t* handle_ = nullptr;
};

}  // namespace millrace::detail
