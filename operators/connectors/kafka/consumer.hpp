#pragma once

#include <millrace/engine/runtime/operator.hpp>
#include <millrace/operators/connectors/kafka/source.hpp>
#include <millrace/operators/connectors/kafka/subscription.hpp>

namespace millrace::detail {

/// One subtask of a Kafka source. It polls its share of the partitions, finds new ones, and commits what the job's
/// sinks have made safe.
///
/// Threads: its subtask alone, which has a thread of its own, since these calls block.
class Consumer final : public Source {
 public:
  Consumer(OperatorContext& context, std::shared_ptr<const Subscription> subscription, EmitMessages emit,
           bool skips_tombstones);

  /// Waits a little if there are no messages, and may then give an empty turn.
  Taken take(Row records) override;
  void emit() override;
  void repeat_ticks() override;
  bool endless() override { return !subscription_->options().stop_at_end; }
  std::string_view bytes(Row row) const override { return values_[row]; }
  std::optional<std::string> locate(Row row) const override;

  CheckpointNumber prepare_commit(Checkpoint checkpoint) override;
  void save(Snapshot& snapshot) override;
  void restore(const Restored& restored) override;
  void commit(CheckpointNumber safe) override;

  /// Commits the final offsets, if the sinks have made their records safe.
  void close() override;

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

  bool ended() const { return subscription_->options().stop_at_end && unfinished_ == 0; }
  bool owns(const kafka::Offset& partition) const;
  void assign(const kafka::Offset& start, std::int64_t end);
  void set_fetching(Partition& partition, bool fetching);
  void fetch(std::size_t limit);
  void check_health();
  void report_quiet_and_ended(const TopicHealth& health);
  void show_trouble(std::string trouble);
  Fingerprints trusted_fingerprints();
  void show_lag();
  void discover_partitions(const TopicHealth& health);
  std::vector<kafka::Offset> positions() const;
  void nudge_fetching();
  Partition& partition_of(const rd_kafka_message_t& message);
  void advance(Partition& partition, std::int64_t offset);
  void on_event(const rd_kafka_message_t& event);

  std::shared_ptr<const Subscription> subscription_;
  OperatorContext& context_;
  EmitMessages emit_;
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
  std::uint64_t outages_ = 0;  // TopicHealth::outages, at the last report.
  std::string trouble_;
  std::string fetch_error_;
  Clock::time_point fetch_error_until_;

  std::optional<PreparedOffsets> prepared_;  // The oldest that are not yet safe.
  std::vector<kafka::Offset> safe_offsets_;
  bool is_all_safe_ = false;  // At the job's last checkpoint.
  Clock::time_point next_repeat_;

  // The current turn. Messages must be destroyed before their client, so they are declared after it.
  std::vector<Received> messages_;
  std::vector<std::string_view> values_;
  std::vector<Tick> ticks_;
};

}  // namespace millrace::detail
