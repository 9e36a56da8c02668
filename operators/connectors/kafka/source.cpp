#include <millrace/operators/connectors/kafka/source.hpp>

#include <millrace/operators/connectors/kafka/consumer.hpp>

#include <fmt/format.h>

namespace millrace::detail {
namespace {

std::optional<Bytes> bytes_at(const void* data, std::size_t size) {
  if (data == nullptr) return std::nullopt;
  return Bytes(static_cast<const char*>(data), size);
}

std::optional<CommitPolicy> commit_policy(const kafka::SourceOptions& options) {
  if (options.group.empty()) return std::nullopt;
  // Offsets are committed again only at checkpoints, and must be before the broker forgets them.
  return CommitPolicy{std::min<Duration>(options.commit_interval, std::chrono::hours(1)), !options.commit_past_state};
}

}  // namespace

struct KafkaSourceBase::Polling {
  Polling(std::shared_ptr<const Subscription> subscription, OperatorContext& context, bool skips_tombstones)
      : consumer(std::move(subscription), context, skips_tombstones) {}

  Consumer consumer;
  std::vector<Received> messages;
};

KafkaSourceBase::KafkaSourceBase(OperatorContext& context, std::shared_ptr<Subscription> subscription,
                                 bool wants_tombstones)
    : context_(context),
      subscription_(std::move(subscription)),
      skips_tombstones_(!wants_tombstones && subscription_->options().skip_tombstones) {}

KafkaSourceBase::~KafkaSourceBase() = default;

void KafkaSourceBase::open() { polling_ = std::make_unique<Polling>(subscription_, context_, skips_tombstones_); }

Source::Taken KafkaSourceBase::take(Row records) {
  auto& [consumer, messages] = *polling_;
  messages.clear();
  values_.clear();
  if (consumer.ended()) return Taken::end;
  ticks_.clear();
  consumer.poll(messages, ticks_, records);
  for (const Received& message : messages)
    values_.emplace_back(static_cast<const char*>(message->payload), message->len);
  return Taken::some;
}

bool KafkaSourceBase::endless() { return !subscription_->options().stop_at_end; }

std::optional<std::string> KafkaSourceBase::locate(Row row) const {
  const rd_kafka_message_t& message = *polling_->messages[row];
  return fmt::format("topic {} partition {} offset {}", rd_kafka_topic_name(message.rkt), message.partition,
                     message.offset);
}

void KafkaSourceBase::close() {
  if (polling_) polling_->consumer.commit_last();
}

CheckpointNumber KafkaSourceBase::prepare_commit(Checkpoint checkpoint) {
  polling_->consumer.prepare_commit(checkpoint);
  return checkpoint.number;
}

void KafkaSourceBase::save(Snapshot& snapshot) { polling_->consumer.save(snapshot); }
void KafkaSourceBase::restore(const Restored& restored) { polling_->consumer.restore(restored); }
void KafkaSourceBase::commit(CheckpointNumber safe) { polling_->consumer.commit(safe); }

void KafkaSourceBase::repeat_ticks() {
  if (!context_.event_time().tracks_splits()) return;
  for (const Tick& tick : polling_->consumer.partition_ticks()) context_.outlet().emit_tick(tick.kind, tick.value);
}

kafka::Message<Bytes> KafkaSourceBase::metadata(Row row) const {
  const rd_kafka_message_t& raw = *polling_->messages[row];
  kafka::Message<Bytes> message{.topic = rd_kafka_topic_name(raw.rkt),
                                .partition = raw.partition,
                                .offset = raw.offset,
                                .key = bytes_at(raw.key, raw.key_len)};
  if (const std::int64_t time = rd_kafka_message_timestamp(&raw, nullptr); time != -1)
    message.timestamp.emplace(Duration(time));
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&raw, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return message;
  const char* name = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  while (rd_kafka_header_get_all(headers, message.headers.size(), &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    message.headers.push_back({name, bytes_at(value, size)});
  }
  return message;
}

void KafkaSourceBase::throw_tombstone() {
  throw MalformedRecord(
      "the message is a tombstone, which needs kafka::with_metadata(format) or the option skip_tombstones");
}

Node kafka_source_node(kafka::SourceOptions options,
                       const std::function<OperatorFactory(std::shared_ptr<Subscription>)>& make_factory) {
  const auto subscription = std::make_shared<Subscription>(std::move(options));
  return {.kind = "read_kafka",
          .make_operator = make_factory(subscription)
                               .keeping({{{"partitions", schema_of<std::vector<PartitionRange>>},
                                          {"fingerprints", schema_of<Fingerprints>}},
                                         {},
                                         fmt::format("{}", fmt::join(subscription->options().topics, ", "))}),
          .order = Order::by_subtask,
          .prepare = [subscription](bool has_saved_state) { subscription->prepare(has_saved_state); },
          .on_malformed = OnMalformed::fail,
          .source = {.endless = [subscription] { return !subscription->options().stop_at_end; },
                     .change_since =
                         [subscription](const Restored& restored) {
                           return subscription->find_unread(restored.all<std::vector<PartitionRange>>("partitions"));
                         },
                     .commits = commit_policy(subscription->options()),
                     .splits = Splits::partitions,
                     .name_partition = [subscription](std::int64_t number) { return subscription->name_of(number); }}};
}

}  // namespace millrace::detail
