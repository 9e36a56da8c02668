#include <millrace/operators/connectors/kafka/fingerprint.hpp>

#include <millrace/engine/base/key.hpp>

#include <fmt/core.h>

#include <array>
#include <set>

namespace millrace::detail {

/// Checkpoints hold these hashes, so they must never be computed another way.
Fingerprint Fingerprint::of(const rd_kafka_message_t& message) {
  const auto hash = [](const void* data, std::size_t size) {
    return hash_bytes({static_cast<const char*>(data), size});
  };
  const std::array fields{static_cast<std::uint64_t>(rd_kafka_message_timestamp(&message, nullptr)),
                          hash(message.key, message.key_len), hash(message.payload, message.len)};
  return {message.offset, hash(fields.data(), sizeof fields)};
}

std::optional<Fingerprints> read_again(const KafkaClient& client, const Fingerprints& known,
                                       std::chrono::milliseconds timeout, const std::stop_token& interrupt) {
  constexpr int kWaitMilliseconds = 20;
  std::set<TopicPartition> awaited;
  std::vector<kafka::Offset> offsets;
  for (const auto& [partition, fingerprint] : known) {
    if (fingerprint.offset < 0) continue;
    awaited.insert(partition);
    offsets.push_back({partition.first, partition.second, fingerprint.offset});
  }
  Fingerprints found;
  if (awaited.empty()) return found;
  client.start_fetching(offsets);
  for (const auto deadline = std::chrono::steady_clock::now() + timeout;
       !awaited.empty() && !interrupt.stop_requested() && std::chrono::steady_clock::now() < deadline;) {
    const Received message(rd_kafka_consumer_poll(client.get(), kWaitMilliseconds));
    if (!message || message->rkt == nullptr || is_retriable(message->err)) continue;
    const TopicPartition partition{rd_kafka_topic_name(message->rkt), message->partition};
    if (awaited.erase(partition) == 0) continue;
    client.stop_fetching({{partition.first, partition.second}});
    if (message->err == kNoKafkaError && message->offset == known.at(partition).offset)
      found.emplace(partition, Fingerprint::of(*message));
  }
  if (awaited.empty()) return found;
  for (const auto& [topic, partition] : awaited) client.stop_fetching({{topic, partition}});
  return std::nullopt;
}

std::optional<std::string> find_difference(const Fingerprints& known, const Fingerprints& found) {
  for (const auto& [partition, fingerprint] : found) {
    if (!known.at(partition).hash || known.at(partition) == fingerprint) continue;
    return fmt::format(
        "topic {} has been deleted and created again, or this is another cluster: offset {} of partition {} no longer "
        "holds the message that it did",
        partition.first, fingerprint.offset, partition.second);
  }
  return std::nullopt;
}

}  // namespace millrace::detail
