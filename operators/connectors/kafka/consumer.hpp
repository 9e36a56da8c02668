#pragma once

#include <millrace/engine/runtime/operator.hpp>
#include <millrace/operators/connectors/kafka/subscription.hpp>

namespace millrace::detail {

/// One subtask's partitions: it polls them, finds new ones, and commits what the job's sinks have made safe.
///
/// Threads: its subtask alone, which has a thread of its own, since these calls block.
class Consumer {
 public:
  Consumer(std::shared_ptr<const Subscription> subscription, OperatorContext& context, bool skips_tombstones);

  /// Adds up to `limit` messages, waiting a little if there are none, and the ticks that say whose they are. All
  /// earlier ones must have been emitted.
  void poll(std::vector<Received>& messages, std::vector<Tick>& ticks, std::size_t limit);

  /// Only with stop_at_end.
  bool ended() const { return subscription_->options().stop_at_end && unfinished_ == 0; }

  /// Each does the work of the Operator's member of that name.
  void prepare_commit(Checkpoint checkpoint);
  void save(Snapshot& snapshot);
  void restore(const Restored& restored);
  void commit(CheckpointNumber safe);

  /// As the source closes: sees to it that the final offsets reach the broker, if they are safe.
  void commit_last();

  /// The ticks that name each of its partitions.
  std::vector<Tick> partition_ticks() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Partition {
    kafka::Offset next;
    std::int64_t end = 0;
    Millis number = 0;      // For ticks. It is the same in every subtask and run.
    std::int64_t high = 0;  // Its end, as last heard.
    bool caught_up = false;
    bool fetching = false;
    bool announced = false;
    Fingerprint last{};  // Of the last message that was read.
  };

  struct PreparedOffsets {
    Checkpoint checkpoint;
    std::vector<kafka::Offset> offsets;
  };

  bool owns(const kafka::Offset& partition) const;
  void assign(const kafka::Offset& start, std::int64_t end);
  void set_fetching(Partition& partition, bool fetching);
  void fetch(std::vector<Received>& messages, std::vector<Tick>& ticks, std::size_t limit);
  void heed_monitor(Row before, std::vector<Tick>& ticks);
  void report_quiet_and_ended(const TopicNews& news, Row before, std::vector<Tick>& ticks);
  void show_trouble(std::string trouble);
  Fingerprints trusted_fingerprints();
  void show_lag();
  void discover_partitions(const TopicNews& news);
  std::vector<kafka::Offset> positions() const;
  void nudge_fetching();
  Partition& partition_of(const rd_kafka_message_t& message);
  void advance(Partition& partition, std::int64_t offset);
  void on_event(const rd_kafka_message_t& event);

  std::shared_ptr<const Subscription> subscription_;
  OperatorContext& context_;
  bool skips_tombstones_;
  std::shared_ptr<KafkaClient> client_;
  std::shared_ptr<TopicMonitor> monitor_;
  EventQueue queue_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::map<TopicPartition, Partition> partitions_;
  Partition* latest_ = nullptr;
  const rd_kafka_topic_t* latest_topic_ = nullptr;
  std::size_t unfinished_ = 0;
  Clock::time_point next_discovery_;
  Clock::time_point next_report_;
  std::uint64_t outages_ = 0;  // TopicNews::outages, at the last report.
  std::string trouble_;
  std::string fetch_error_;
  Clock::time_point fetch_error_until_;

  std::optional<PreparedOffsets> prepared_;  // The oldest that are not yet safe.
  std::vector<kafka::Offset> safe_offsets_;
  bool is_all_safe_ = false;  // At the job's last checkpoint.
  Clock::time_point next_repeat_;
};

}  // namespace millrace::detail
