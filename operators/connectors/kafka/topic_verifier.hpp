#pragma once

#include <millrace/operators/connectors/kafka/fingerprint.hpp>

#include <condition_variable>
#include <mutex>
#include <thread>

namespace millrace::detail {

/// Notices that a topic has been deleted and created again while a source reads it, which librdkafka does not.
///
/// It trusts one fingerprint for each partition. If that still matches, all that was read before the check is from the
/// same topic, and so the latest fingerprint is trusted in its place.
///
/// Threads: any. It checks on a thread of its own.
class TopicVerifier {
 public:
  /// Nothing else may fetch with `client`, which must outlive the verifier. Checks come sooner than
  /// `longest_interval` if there are few partitions.
  TopicVerifier(const KafkaClient& client, std::chrono::milliseconds longest_interval);

  /// Records the latest fingerprints of some partitions, and returns their trusted ones.
  Fingerprints note(const Fingerprints& latest);

  /// Something suggests that a topic has changed, so the next check should not wait for the interval.
  void check_soon();

  /// Checks on the caller's thread.
  void check_now(const std::stop_token& interrupt);

  /// Throws Error if a topic has been replaced.
  void require_same_topics() const;

 private:
  void run(const std::stop_token& stop);

  const KafkaClient& client_;
  std::chrono::milliseconds longest_interval_;
  std::mutex checking_mutex_;  // Held through a check.
  mutable std::mutex mutex_;   // For all below.
  std::condition_variable_any woken_;
  Fingerprints trusted_;
  Fingerprints latest_;
  bool is_due_ = false;
  std::optional<std::string> difference_;
  std::jthread thread_;
};

}  // namespace millrace::detail
