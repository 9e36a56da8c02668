#pragma once

#include <millrace/operators/connectors/kafka/topic_verifier.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

namespace millrace::detail {

/// What the brokers last said about a source's topics.
struct TopicHealth {
  using Clock = std::chrono::steady_clock;

  /// Whether the brokers are answering, so that `ends` may be relied on.
  bool is_fresh() const { return trouble.empty() && Clock::now() < stale_at; }

  std::map<std::string, int> partition_counts{};
  PartitionOffsets ends{};       ///< They include open transactions.
  Clock::time_point asked_at{};  ///< The partitions had no more than `ends` at this time.
  Clock::time_point stale_at{};  ///< When the next answer is overdue.
  std::uint64_t outages = 0;     ///< How many outages have ended.
  std::string trouble{};         ///< Why the last question got no proper answer, if it did not.
  std::string fault{};           ///< Why the topics can no longer be read, if they cannot.
};

/// Keeps asking the brokers about a source's topics. A consumer cannot tell by itself whether it gets no messages
/// because there are none, or because its broker hangs or its topic is gone.
///
/// Threads: any; a source's subtasks in one process share it. It asks on a thread and a connection of its own.
class TopicMonitor {
 public:
  /// If the source `feeds_event_time`, the monitor asks more often, since its answers decide which partitions are idle.
  TopicMonitor(kafka::SourceOptions options, std::shared_ptr<KafkaClient> client,
               std::map<std::string, int> partition_counts, bool feeds_event_time);

  std::shared_ptr<const TopicHealth> health() const;
  TopicVerifier& verifier() { return verifier_; }

 private:
  using Clock = TopicHealth::Clock;

  std::chrono::milliseconds answer_wait() const;
  void run(const std::stop_token& stop);
  void ask_for_topics(TopicHealth& health);
  bool ask_for_ends(TopicHealth& health);

  kafka::SourceOptions options_;
  std::shared_ptr<KafkaClient> client_;
  std::chrono::milliseconds interval_;
  std::optional<Clock::time_point> missing_since_;
  Clock::duration quickest_answer_ = Clock::duration::max();
  mutable std::mutex mutex_;
  std::shared_ptr<const TopicHealth> health_;
  TopicVerifier verifier_;
  std::jthread thread_;
};

}  // namespace millrace::detail
