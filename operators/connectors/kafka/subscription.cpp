#include <millrace/operators/connectors/kafka/subscription.hpp>

#include <millrace/engine/core/error.hpp>
#include <millrace/engine/core/key.hpp>
#include <millrace/operators/formats/values.hpp>

#include <algorithm>
#include <set>

namespace millrace::detail {
namespace {

using kafka::StartFrom;

constexpr int kPrefetchKilobytes = 32 << 10;
constexpr int kPrefetchMessages = 200'000;

}  // namespace

Subscription::Subscription(kafka::SourceOptions options) : options_(std::move(options)) {
  if (options_.servers.empty() || options_.topics.empty())
    throw Error("a Kafka source needs servers and one topic or more.");
  for (const char* automatic : {"enable.auto.commit", "auto.commit.enable"}) {
    const auto setting = options_.properties.find(automatic);
    if (setting == options_.properties.end() || same_name(setting->second, "false")) continue;
    throw Error(
        "{}={} would commit records before their results are written. Remove it; Millrace commits them when they are.",
        automatic, setting->second);
  }
  if (const auto group = options_.properties.extract("group.id"); group && options_.group.empty())
    options_.group = group.mapped();
}

std::int64_t Subscription::number_of(const std::string& topic, std::int32_t partition) {
  return std::int64_t{hash_key(topic)} << 31 | partition;
}

std::string Subscription::name_of(std::int64_t number) const {
  const auto partition = static_cast<std::int32_t>(number & INT32_MAX);
  const auto topic =
      std::ranges::find(options_.topics, number, [=](const std::string& each) { return number_of(each, partition); });
  return fmt::format("topic {} partition {}", topic != options_.topics.end() ? *topic : "?", partition);
}

std::shared_ptr<KafkaClient> Subscription::connect(int subtasks) const {
  const kafka::Properties defaults{
      {"group.id", options_.group.empty() ? "millrace-no-commits" : options_.group},  // Assigning needs one.
      {"enable.auto.commit", "false"},
      {"enable.auto.offset.store", "false"},
      {"fetch.wait.max.ms", "100"},
      {"queued.min.messages", std::to_string(kPrefetchMessages / subtasks)},
      {"queued.max.messages.kbytes", std::to_string(std::max(kPrefetchKilobytes / subtasks, 1024))}};
  kafka::Properties properties = options_.properties;
  // Starting offsets are always explicit, so any reset by librdkafka would be a silent jump.
  properties["auto.offset.reset"] = "error";
  properties["enable.partition.eof"] = "true";
  auto client = std::make_shared<KafkaClient>(RD_KAFKA_CONSUMER, options_.servers, defaults, properties);
  rd_kafka_poll_set_consumer(client->get());
  return client;
}

void Subscription::prepare(bool has_saved_state) {
  const std::shared_ptr<KafkaClient> client = connect(1);
  partitions_.clear();
  for (const auto& [topic, count] : client->require_topics(options_.topics, "read", options_.timeout)) {
    if (!has_saved_state) add_topic(*client, topic, count);
    for (std::int32_t partition = 0; has_saved_state && partition < count; ++partition) {
      const auto [low, high] = range_of(*client, topic, partition);
      partitions_.push_back({{topic, partition, low}, high});
    }
  }
  if (has_saved_state) return;
  for (const kafka::Offset& given : options_.offsets) {
    const auto known = std::ranges::find_if(partitions_, [&](const PartitionRange& each) {
      return each.start.topic == given.topic && each.start.partition == given.partition;
    });
    if (known == partitions_.end())
      throw Error("an offset is given for topic {} partition {}, which this source does not read.", given.topic,
                  given.partition);
  }
  std::vector<kafka::Offset> starts;
  std::ranges::transform(partitions_, std::back_inserter(starts), &PartitionRange::start);
  commit_now(*client, starts);
}

void Subscription::add_topic(const KafkaClient& client, const std::string& topic, int partitions) {
  const std::vector<std::int64_t> committed = committed_offsets(client, topic, partitions);
  // Every partition gets an offset as a job starts. So one that lacks it, beside others that have one, is new.
  const bool known_topic = std::ranges::any_of(committed, [](std::int64_t offset) { return offset >= 0; });
  const StartFrom fallback = known_topic ? StartFrom::earliest : start_without_offsets(topic);
  for (std::int32_t partition = 0; partition < partitions; ++partition) {
    const auto [low, high] = range_of(client, topic, partition);
    kafka::Offset start{topic, partition, committed[static_cast<std::size_t>(partition)]};
    if (start.offset < 0) start.offset = fallback == StartFrom::latest ? high : low;
    for (const kafka::Offset& given : options_.offsets) {
      if (given.topic == topic && given.partition == partition) start = given;
    }
    if (start.offset < low || start.offset > high) start.offset = recover_from_bad_offset(client, start);
    partitions_.push_back({start, high});
  }
}

std::vector<std::int64_t> Subscription::committed_offsets(const KafkaClient& client, const std::string& topic,
                                                          int partitions) const {
  std::vector<std::int64_t> offsets(static_cast<std::size_t>(partitions), RD_KAFKA_OFFSET_INVALID);
  if (options_.group.empty() || options_.start != StartFrom::committed || partitions == 0) return offsets;
  const PartitionList list = to_list({});
  rd_kafka_topic_partition_list_add_range(list.get(), topic.c_str(), 0, partitions - 1);
  client.require(rd_kafka_committed(client.get(), list.get(), milliseconds_of(options_.timeout)),
                 "read the group's offsets from");
  for (const rd_kafka_topic_partition_t& each : items(*list)) {
    client.require(each.err, "read the group's offsets from");
    offsets.at(static_cast<std::size_t>(each.partition)) = each.offset;
  }
  return offsets;
}

StartFrom Subscription::start_without_offsets(const std::string& topic) const {
  if (options_.start != StartFrom::committed) return options_.start;
  const auto setting = options_.properties.find("auto.offset.reset");
  const std::string_view reset = setting == options_.properties.end() ? "earliest" : std::string_view(setting->second);
  if (same_name(reset, "earliest") || same_name(reset, "smallest") || same_name(reset, "beginning"))
    return StartFrom::earliest;
  if (same_name(reset, "latest") || same_name(reset, "largest") || same_name(reset, "end")) return StartFrom::latest;
  throw Error("group \"{}\" has no offsets for topic {}, and auto.offset.reset is {}. Set it to earliest or latest.",
              options_.group, topic, excerpt(reset));
}

std::pair<std::int64_t, std::int64_t> Subscription::range_of(const KafkaClient& client, const std::string& topic,
                                                             std::int32_t partition) const {
  return {client.resolve({topic, partition, RD_KAFKA_OFFSET_BEGINNING}, options_.timeout),
          client.resolve({topic, partition, RD_KAFKA_OFFSET_END}, options_.timeout)};
}

std::int64_t Subscription::recover_from_bad_offset(const KafkaClient& client, const kafka::Offset& wanted) const {
  const auto [low, high] = range_of(client, wanted.topic, wanted.partition);
  if (options_.skip_expired && wanted.offset < low) return low;
  throw Error("topic {} partition {} runs from offset {} to {}, so it does not have offset {}. {}", wanted.topic,
              wanted.partition, low, high, wanted.offset,
              wanted.offset < low ? "Set skip_expired to go on without the deleted records."
                                  : "Choose where to start with the option start.");
}

void Subscription::commit_now(const KafkaClient& client, const std::vector<kafka::Offset>& offsets) const {
  if (options_.group.empty() || offsets.empty()) return;
  // rd_kafka_commit() has no timeout, so the answer is awaited on a queue.
  const EventQueue answers(rd_kafka_queue_new(client.get()));
  client.require(rd_kafka_commit_queue(client.get(), to_list(offsets).get(), answers.get(), nullptr, nullptr),
                 "commit offsets to");
  const Held<rd_kafka_event_t, rd_kafka_event_destroy> answer(
      rd_kafka_queue_poll(answers.get(), milliseconds_of(options_.timeout)));
  client.require(answer ? rd_kafka_event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT, "commit offsets to");
  for (const rd_kafka_topic_partition_t& each : items(*rd_kafka_event_topic_partition_list(answer.get())))
    client.require(each.err, "commit offsets to");
}

}  // namespace millrace::detail
