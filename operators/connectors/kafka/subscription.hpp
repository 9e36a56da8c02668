#pragma once

#include <millrace/operators/connectors/kafka/client.hpp>

namespace millrace::detail {

/// Where one partition is to be read.
struct PartitionRange {
  kafka::Offset start;
  std::int64_t end = 0;  ///< Its end when the job started.

  MILLRACE_SAVED_FIELDS(PartitionRange, start, end)
};

/// What a Kafka source's subtasks share: the options, and where each partition starts. It is fixed before they run.
class Subscription {
 public:
  /// Throws Error if the options would let a restart skip records.
  explicit Subscription(kafka::SourceOptions options);

  const kafka::SourceOptions& options() const { return options_; }
  const std::vector<PartitionRange>& partitions() const { return partitions_; }

  /// What ticks call a partition, and that in words.
  static std::int64_t number_of(const std::string& topic, std::int32_t partition);
  std::string name_of(std::int64_t number) const;

  /// Asks the brokers for the partitions and their offsets, and commits the starting positions. With saved state,
  /// that has the last word, and a partition that it does not know starts at its oldest message.
  void prepare(bool has_saved_state);

  std::shared_ptr<KafkaClient> connect(int subtasks) const;

  /// Waits for the broker's answer, up to the timeout. Does nothing without a group.
  void commit_now(const KafkaClient& client, const std::vector<kafka::Offset>& offsets) const;

  /// Throws Error, naming the partition's range, unless the job may skip ahead. Returns the offset to go on from.
  std::int64_t recover_from_bad_offset(const KafkaClient& client, const kafka::Offset& wanted) const;

 private:
  void add_topic(const KafkaClient& client, const std::string& topic, int partitions);
  std::vector<std::int64_t> committed_offsets(const KafkaClient& client, const std::string& topic,
                                              int partitions) const;
  std::pair<std::int64_t, std::int64_t> range_of(const KafkaClient& client, const std::string& topic,
                                                 std::int32_t partition) const;
  kafka::StartFrom start_without_offsets(const std::string& topic) const;

  kafka::SourceOptions options_;
  std::vector<PartitionRange> partitions_;
};

}  // namespace millrace::detail
