#pragma once

#include <millrace/operators/connectors/kafka/client.hpp>

#include <map>
#include <optional>
#include <stop_token>

namespace millrace::detail {

/// Stands for one message of a partition. A topic that is deleted and created again has the same name and offsets, and
/// librdkafka does not give its id. So the two are told apart by reading such a message again.
struct Fingerprint {
  static Fingerprint of(const rd_kafka_message_t& message);

  bool operator==(const Fingerprint&) const = default;

  std::int64_t offset = -1;             ///< Negative if there is no message.
  std::optional<std::uint64_t> hash{};  ///< Of its timestamp, key and value, once it has been read.

  MILLRACE_SAVED_FIELDS(Fingerprint, offset, hash)
};

using Fingerprints = std::map<TopicPartition, Fingerprint>;

/// Reads the messages at the offsets of `known`, with a consumer that is reading nothing else. Leaves out those that
/// have expired or been compacted away. Returns nothing if the brokers have not all answered in time.
std::optional<Fingerprints> read_again(const KafkaClient& client, const Fingerprints& known,
                                       std::chrono::milliseconds timeout, const std::stop_token& interrupt);

/// If a message that was `found` is not the `known` one: a clause that says so.
std::optional<std::string> find_difference(const Fingerprints& known, const Fingerprints& found);

}  // namespace millrace::detail
