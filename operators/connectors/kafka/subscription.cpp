#include <millrace/operators/connectors/kafka/subscription.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/key.hpp>
#include <millrace/operators/formats/values.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace millrace::detail {
namespace {

using kafka::StartFrom;

constexpr int kPrefetchKilobytes = 32 << 10;
constexpr int kPrefetchMessages = 200'000;

/// `overrides` win over the user's properties, and those over `defaults`.
std::shared_ptr<KafkaClient> make_consumer(const kafka::SourceOptions& options, kafka::Properties defaults,
                                           kafka::Properties overrides) {
  // Assigning partitions needs a group, though fetching works even if the client may not use it.
  defaults.insert({{"group.id", options.group.empty() ? "millrace-no-commits" : options.group},
                   {"enable.auto.commit", "false"},
                   {"enable.auto.offset.store", "false"}});
  // Starting offsets are always explicit, so any reset by librdkafka would be a silent jump.
  overrides.insert(
      {{"auto.offset.reset", "error"}, {"enable.partition.eof", "true"}, {"allow.auto.create.topics", "false"}});
  overrides.insert(options.properties.begin(), options.properties.end());
  auto client = std::make_shared<KafkaClient>(RD_KAFKA_CONSUMER, options.servers, defaults, overrides);
  rd_kafka_poll_set_consumer(client->get());
  return client;
}

/// The error of a request about a group's offsets, with its answer if one came. A client that may not use the group
/// never finds its coordinator, so the request only times out, and the reason is in the client's queue.
KafkaError group_error(const KafkaClient& client, KafkaError error, const rd_kafka_topic_partition_list_t* answer) {
  if (is_unanswered(error)) {
    while (const Received event{rd_kafka_consumer_poll(client.get(), 0)}) {
      if (event->err == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) return event->err;
    }
  }
  if (error != kNoKafkaError || answer == nullptr) return error;
  const auto failed = std::ranges::find_if(items(*answer), [](const auto& each) { return each.err != kNoKafkaError; });
  return failed != items(*answer).end() ? failed->err : kNoKafkaError;
}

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
  return make_consumer(options_,
                       {{"fetch.wait.max.ms", "100"},
                        {"queued.min.messages", std::to_string(kPrefetchMessages / subtasks)},
                        {"queued.max.messages.kbytes", std::to_string(std::max(kPrefetchKilobytes / subtasks, 1024))}},
                       {});
}

std::shared_ptr<KafkaClient> Subscription::connect_inspector() const {
  return make_consumer(options_, {}, {{"isolation.level", "read_uncommitted"}, {"fetch.wait.max.ms", "1"}});
}

std::shared_ptr<TopicMonitor> Subscription::monitor(bool feeds_event_time) const {
  const std::scoped_lock lock(monitor_mutex_);
  std::shared_ptr<TopicMonitor> monitor = monitor_.lock();
  if (monitor) return monitor;
  monitor_ = monitor =
      std::make_shared<TopicMonitor>(options_, connect_inspector(), partition_counts_, feeds_event_time);
  return monitor;
}

void Subscription::prepare(bool has_saved_state) {
  const std::shared_ptr<KafkaClient> client = connect(1);
  const std::shared_ptr<KafkaClient> inspector = connect_inspector();
  partition_counts_ = client->require_topics(options_.topics, "read", options_.timeout);
  const PartitionOffsets lows = resolve(*client, every_partition(partition_counts_, RD_KAFKA_OFFSET_BEGINNING));
  // The job's own client stops short of open transactions, unless its properties say otherwise.
  const PartitionOffsets ends = resolve(*client, every_partition(partition_counts_, RD_KAFKA_OFFSET_END));
  const PartitionOffsets highs = resolve(*inspector, every_partition(partition_counts_, RD_KAFKA_OFFSET_END));
  extents_.clear();
  partitions_.clear();
  monitor_.reset();
  last_commit_failed_ = false;
  for (const auto& [name, low] : lows) {
    extents_[name] = {low, highs.at(name)};
    partitions_.push_back({{name.first, name.second, low}, ends.at(name)});
  }
  if (!has_saved_state) choose_starts(*client);
}

PartitionOffsets Subscription::resolve(const KafkaClient& client, const std::vector<kafka::Offset>& logical) const {
  PartitionOffsets offsets;
  client.retry(fmt::format("read the offsets of topic {} from", fmt::join(options_.topics, ", ")), patience(), [&] {
    const KafkaError error = client.resolve(logical, offsets, options_.timeout);
    // The client would go on asking the leader that it knows.
    if (TopicStates ignored; is_retriable(error)) client.describe(options_.topics, ignored, options_.timeout);
    return error;
  });
  return offsets;
}

void Subscription::choose_starts(const KafkaClient& client) {
  PartitionOffsets chosen = committed_offsets(client);
  // Every partition gets an offset as a job starts. So one that lacks it, beside others that have one, is new.
  std::map<std::string, StartFrom> fallbacks;
  for (const auto& [name, offset] : chosen) fallbacks[name.first] = StartFrom::earliest;
  for (const std::string& topic : options_.topics) {
    if (!fallbacks.contains(topic)) fallbacks[topic] = start_without_offsets(topic);
  }
  for (const auto& [topic, partition, offset] : options_.offsets) {
    if (!extents_.contains({topic, partition}))
      throw Error("an offset is given for topic {} partition {}, which this source does not read.", topic, partition);
    chosen[{topic, partition}] = offset;
  }
  std::vector<kafka::Offset> starts;
  for (auto& [start, end] : partitions_) {
    const TopicPartition name{start.topic, start.partition};
    const PartitionExtent extent = extents_.at(name);
    if (fallbacks.at(start.topic) == StartFrom::latest) start.offset = end;
    if (chosen.contains(name)) start.offset = chosen.at(name);
    if (start.offset < extent.low || start.offset > extent.high) start.offset = skip_expired(start, extent);
    starts.push_back(start);
  }
  commit_now(client, starts, patience());
}

PartitionOffsets Subscription::committed_offsets(const KafkaClient& client) const {
  PartitionOffsets offsets;
  if (options_.group.empty() || options_.start != StartFrom::committed) return offsets;
  PartitionList list;
  client.retry(fmt::format("read the offsets of group \"{}\" from", options_.group), patience(), [&] {
    list = to_list(every_partition(partition_counts_, RD_KAFKA_OFFSET_INVALID));
    const KafkaError error = rd_kafka_committed(client.get(), list.get(), milliseconds_of(options_.timeout));
    return group_error(client, error, list.get());
  });
  for (const rd_kafka_topic_partition_t& each : items(*list)) {
    if (each.offset >= 0) offsets[{each.topic, each.partition}] = each.offset;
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

std::int64_t Subscription::skip_expired(const kafka::Offset& wanted, PartitionExtent extent) const {
  if (options_.skip_expired && wanted.offset < extent.low) return extent.low;
  throw Error("topic {} partition {} runs from offset {} to {}, so it does not have offset {}. {}", wanted.topic,
              wanted.partition, extent.low, extent.high, wanted.offset,
              wanted.offset < extent.low
                  ? "Set skip_expired to go on without the deleted records. A job that keeps state commits its "
                    "progress only with --checkpoint-dir."
                  : "If it has been deleted and created again, choose where to start with the option start.");
}

std::int64_t Subscription::recover_from_bad_offset(const kafka::Offset& wanted) const {
  const std::shared_ptr<KafkaClient> client = connect_inspector();
  const auto offset = [&](std::int64_t logical) {
    return resolve(*client, {{wanted.topic, wanted.partition, logical}}).begin()->second;
  };
  const PartitionExtent extent{offset(RD_KAFKA_OFFSET_BEGINNING), offset(RD_KAFKA_OFFSET_END)};
  if (wanted.offset < extent.low) return skip_expired(wanted, extent);
  throw Error(
      "topic {} has been deleted and created again, or has lost records: partition {} was found to end before offset "
      "{}. {}",
      wanted.topic, wanted.partition, wanted.offset, kHowToReadANewTopic);
}

std::optional<std::string> Subscription::find_replaced_topic(const std::vector<kafka::Offset>& positions,
                                                             const Fingerprints& fingerprints,
                                                             const std::stop_token& interrupt) const {
  for (const auto& [topic, partition, offset] : positions) {
    const auto extent = extents_.find({topic, partition});
    if (extent != extents_.end() && offset <= extent->second.high) continue;
    return fmt::format(
        "topic {} has been deleted and created again, or this is another cluster: it has no offset {} in partition {}",
        topic, offset, partition);
  }
  if (fingerprints.empty()) return std::nullopt;
  const std::shared_ptr<KafkaClient> client = connect_inspector();
  const std::optional<Fingerprints> found = read_again(*client, fingerprints, patience(), interrupt);
  if (found) return find_difference(fingerprints, *found);
  if (!interrupt.stop_requested()) client->require(RD_KAFKA_RESP_ERR__TIMED_OUT, "read from");
  return std::nullopt;
}

std::optional<std::string> Subscription::find_unread(const std::vector<std::vector<PartitionRange>>& positions) const {
  PartitionOffsets reached;
  for (const std::vector<PartitionRange>& of_subtask : positions) {
    for (const auto& [next, end] : of_subtask) reached[{next.topic, next.partition}] = std::max(next.offset, end);
  }
  const std::shared_ptr<KafkaClient> client = connect(1);
  const std::map<std::string, int> counts = client->require_topics(options_.topics, "read", options_.timeout);
  for (const auto& [name, end] : resolve(*client, every_partition(counts, RD_KAFKA_OFFSET_END))) {
    if (end > reached[name]) return fmt::format("topic {} has gained messages", name.first);
  }
  return std::nullopt;
}

void Subscription::commit_now(const KafkaClient& client, const std::vector<kafka::Offset>& offsets,
                              std::chrono::milliseconds patience) const {
  if (options_.group.empty() || offsets.empty()) return;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  client.retry(fmt::format("commit the offsets of group \"{}\" to", options_.group), patience, [&] {
    // rd_kafka_commit() has no timeout, so the answer is awaited on a queue.
    const EventQueue answers(rd_kafka_queue_new(client.get()));
    const KafkaError error =
        rd_kafka_commit_queue(client.get(), to_list(offsets).get(), answers.get(), nullptr, nullptr);
    if (error != kNoKafkaError) return error;
    const auto left = std::chrono::ceil<Duration>(deadline - std::chrono::steady_clock::now());
    const Held<rd_kafka_event_t, rd_kafka_event_destroy> answer(
        rd_kafka_queue_poll(answers.get(), milliseconds_of(std::clamp(left, Duration::zero(), options_.timeout))));
    if (!answer) return group_error(client, RD_KAFKA_RESP_ERR__TIMED_OUT, nullptr);
    return group_error(client, rd_kafka_event_error(answer.get()), rd_kafka_event_topic_partition_list(answer.get()));
  });
}

void Subscription::commit_last(KafkaClient& client, const std::vector<kafka::Offset>& offsets,
                               const TopicHealth& health) const {
  // The timeout runs from the brokers' last answer. But it may be only a leader that is silent, and not the
  // coordinator.
  const Duration silence =
      health.is_fresh() ? Duration() : std::chrono::floor<Duration>(TopicHealth::Clock::now() - health.asked_at);
  const Duration wait = std::max(options_.timeout - silence, options_.timeout / 10);
  try {
    commit_now(client, offsets, last_commit_failed_ ? Duration::zero() : wait);
  } catch (const Error&) {
    last_commit_failed_ = true;
    client.abandon();
    throw;
  }
}

}  // namespace millrace::detail
