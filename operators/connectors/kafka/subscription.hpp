#pragma once

#include <millrace/operators/connectors/kafka/client.hpp>
#include <millrace/operators/connectors/kafka/topic_monitor.hpp>

#include <atomic>
#include <memory>
#include <mutex>

namespace millrace::detail {

/// Where one partition is to be read.
struct PartitionRange {
  kafka::Offset start;
  std::int64_t end = 0;  ///< Its end when the job started.

  MILLRACE_SAVED_FIELDS(PartitionRange, start, end)
};

/// The offsets that a partition has.
struct PartitionExtent {
  std::int64_t low = 0;
  std::int64_t high = 0;  ///< It includes open transactions.
};

/// What a Kafka source's subtasks share: the options and where each partition starts, which are fixed before they run,
/// and a monitor of the topics.
class Subscription {
 public:
  /// Throws Error if the options would let a restart skip records.
  explicit Subscription(kafka::SourceOptions options);

  const kafka::SourceOptions& options() const { return options_; }
  const std::vector<PartitionRange>& partitions() const { return partitions_; }

  /// number_of() gives the number that stands for a partition in ticks. name_of() puts such a number in words.
  static std::int64_t number_of(const std::string& topic, std::int32_t partition);
  std::string name_of(std::int64_t number) const;

  /// Asks the brokers for the partitions and their offsets, and commits the starting positions. With saved state it
  /// commits nothing: the saved positions apply, and a partition that has none starts at its oldest message.
  void prepare(bool has_saved_state);

  std::shared_ptr<KafkaClient> connect(int subtasks) const;

  /// A client that is not for the job's records: it sees open transactions, and its fetches do not wait.
  std::shared_ptr<KafkaClient> connect_inspector() const;

  /// The monitor that the subtasks share. It is started on demand, and stops when the last of them lets go of it.
  std::shared_ptr<TopicMonitor> monitor(bool feeds_event_time) const;

  /// If the topics are not those that these positions and fingerprints were saved from: a clause that says so.
  std::optional<std::string> find_replaced_topic(const std::vector<kafka::Offset>& positions,
                                                 const Fingerprints& fingerprints,
                                                 const std::stop_token& interrupt) const;

  /// For a job that had finished at these positions: a clause that names a topic with more messages, if there is one.
  std::optional<std::string> find_unread(const std::vector<std::vector<PartitionRange>>& positions) const;

  /// Commits a subtask's final offsets, or throws Error. However many subtasks and sources there are, brokers that do
  /// not answer are waited for only once.
  void commit_last(KafkaClient& client, const std::vector<kafka::Offset>& offsets, const TopicHealth& health) const;

  /// For an offset that a fetch did not find. Returns the one to go on from if the job may skip ahead, and otherwise
  /// throws Error.
  std::int64_t recover_from_bad_offset(const kafka::Offset& wanted) const;

 private:
  std::chrono::milliseconds patience() const { return kTimeoutsForElection * options_.timeout; }
  PartitionOffsets resolve(const KafkaClient& client, const std::vector<kafka::Offset>& logical) const;
  void choose_starts(const KafkaClient& client);
  PartitionOffsets committed_offsets(const KafkaClient& client) const;
  kafka::StartFrom start_without_offsets(const std::string& topic) const;
  std::int64_t skip_expired(const kafka::Offset& wanted, PartitionExtent extent) const;
  void commit_now(const KafkaClient& client, const std::vector<kafka::Offset>& offsets,
                  std::chrono::milliseconds patience) const;

  kafka::SourceOptions options_;
  std::map<std::string, int> partition_counts_;
  std::map<TopicPartition, PartitionExtent> extents_;
  std::vector<PartitionRange> partitions_;

  mutable std::mutex monitor_mutex_;
  mutable std::weak_ptr<TopicMonitor> monitor_;
  mutable std::atomic<bool> last_commit_failed_ = false;
};

}  // namespace millrace::detail
