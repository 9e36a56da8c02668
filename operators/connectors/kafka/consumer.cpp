#include <millrace/operators/connectors/kafka/consumer.hpp>

#include <millrace/engine/core/error.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kIdleWait{100};
constexpr milliseconds kBusyWait{2};
constexpr milliseconds kReportInterval{50};
constexpr milliseconds kMetadataWait{500};
constexpr std::size_t kMostTurnBytes = 1 << 20;

}  // namespace

Consumer::Consumer(std::shared_ptr<const Subscription> subscription, OperatorContext& context, bool skips_tombstones)
    : subscription_(std::move(subscription)),
      context_(context),
      skips_tombstones_(skips_tombstones),
      client_(subscription_->connect(context.parallelism())),
      queue_(rd_kafka_queue_get_consumer(client_->get())),
      on_stop_(context.stop_token(), [this] { rd_kafka_queue_yield(queue_.get()); }),
      next_discovery_(Clock::now() + subscription_->options().discovery_interval) {
  client_->log_to(context.logger());
  for (const PartitionRange& range : subscription_->partitions()) {
    if (!owns(range.start)) continue;
    partitions_[{range.start.topic, range.start.partition}].high = range.end;
    assign(range.start, subscription_->options().stop_at_end ? range.end : INT64_MAX);
  }
}

bool Consumer::owns(const kafka::Offset& partition) const {
  const std::uint64_t place = hash_key(partition.topic) + static_cast<std::uint64_t>(partition.partition);
  return std::cmp_equal(place % static_cast<std::uint64_t>(context_.parallelism()), context_.subtask_index());
}

void Consumer::assign(const kafka::Offset& start, std::int64_t end) {
  const auto [entry, is_new] = partitions_.try_emplace({start.topic, start.partition});
  if (!is_new && entry->second.next.offset < entry->second.end) --unfinished_;
  entry->second = {start, end, Subscription::number_of(start.topic, start.partition), entry->second.high};
  if (start.offset < end) ++unfinished_;
}

void Consumer::save(Snapshot& snapshot) {
  std::vector<PartitionRange> ranges;
  ranges.reserve(partitions_.size());
  for (const auto& [name, partition] : partitions_) ranges.push_back({partition.next, partition.end});
  snapshot.put_made("partitions", std::move(ranges));
  if (!snapshot.is_handover()) saved_ = positions();
}

void Consumer::restore(const Restored& restored) {
  const kafka::SourceOptions& options = subscription_->options();
  for (const auto& ranges : restored.all<std::vector<PartitionRange>>("partitions")) {
    for (const auto& [start, end] : ranges) {
      if (std::ranges::find(options.topics, start.topic) == options.topics.end())
        restored.refuse(fmt::format("it no longer reads topic {}", excerpt(start.topic)));
      if (!owns(start)) continue;
      const auto known = partitions_.find({start.topic, start.partition});
      const std::int64_t end_now = known != partitions_.end() ? known->second.end : end;
      assign(start, options.stop_at_end ? std::min(end, end_now) : INT64_MAX);
    }
  }
}

void Consumer::commit_saved() {
  checkpointed_ = std::exchange(saved_, {});
  if (!subscription_->options().group.empty() && !checkpointed_.empty())
    rd_kafka_commit(client_->get(), to_list(checkpointed_).get(), 1);
}

std::vector<Tick> Consumer::partition_ticks() const {
  std::vector<Tick> ticks;
  ticks.reserve(partitions_.size());
  for (const auto& [name, partition] : partitions_) ticks.push_back({0, Tick::Kind::partition, partition.number});
  return ticks;
}

/// Assigning afresh drops what was prefetched, and goes on from the next offset that the job needs.
void Consumer::set_fetching(Partition& partition, bool fetching) {
  if (std::exchange(partition.fetching, fetching) == fetching) return;
  const auto change = fetching ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign;
  const Held<rd_kafka_error_t, rd_kafka_error_destroy> error(change(client_->get(), to_list({partition.next}).get()));
  client_->require(rd_kafka_error_code(error.get()), "read from");
  partition.caught_up = false;
}

void Consumer::poll(std::vector<Received>& messages, std::vector<Tick>& ticks, std::size_t limit) {
  commit_what_is_safe();
  discover_partitions();
  for (auto& [name, partition] : partitions_) {
    set_fetching(partition, partition.next.offset < partition.end && !context_.is_ahead(partition.number));
    if (!std::exchange(partition.announced, true)) ticks.push_back({0, Tick::Kind::partition, partition.number});
  }
  fetch(messages, ticks, limit);
  if (Clock::now() < next_report_ && !ended()) return;
  next_report_ = Clock::now() + kReportInterval;
  show_lag();
  if (context_.tracks_parts()) report_quiet_and_ended(static_cast<Row>(messages.size()), ticks);
}

/// Goes by the client's latest news of each partition's end, which costs no request.
void Consumer::show_lag() {
  std::int64_t lag = 0;
  for (auto& [name, partition] : partitions_) {
    std::int64_t low = 0;
    std::int64_t high = 0;
    rd_kafka_get_watermark_offsets(client_->get(), name.first.c_str(), name.second, &low, &high);
    partition.high = std::max(partition.high, high);
    lag += std::max<std::int64_t>(std::min(partition.high, partition.end) - partition.next.offset, 0);
  }
  context_.counters().lag.set(lag);
}

void Consumer::report_quiet_and_ended(Row before, std::vector<Tick>& ticks) {
  if (partitions_.empty()) ticks.push_back({before, Tick::Kind::idle});
  for (const auto& [name, partition] : partitions_) {
    if (partition.next.offset >= partition.end)
      ticks.push_back({before, Tick::Kind::partition_ended, partition.number});
    if (partition.next.offset >= partition.end || !partition.caught_up) continue;
    // Messages may be waiting behind other partitions'.
    if (partition.high <= partition.next.offset)
      ticks.push_back({before, Tick::Kind::partition_quiet, partition.number});
  }
}

void Consumer::fetch(std::vector<Received>& messages, std::vector<Tick>& ticks, std::size_t limit) {
  if (rd_kafka_queue_length(queue_.get()) == 0) context_.before_blocking();
  const Partition* current = nullptr;
  const bool behind = std::ranges::any_of(partitions_, [](const auto& entry) {
    return !entry.second.caught_up && entry.second.next.offset < entry.second.end;
  });
  for (std::size_t bytes = 0; messages.size() < limit && bytes < kMostTurnBytes && !ended();) {
    const milliseconds wait = behind ? kBusyWait : std::min(kIdleWait, subscription_->options().commit_interval);
    Received message(rd_kafka_consume_queue(queue_.get(), messages.empty() ? milliseconds_of(wait) : 0));
    if (!message) return behind && messages.empty() ? nudge_fetching() : void();
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      on_event(*message);
      if (messages.empty()) return;
      continue;
    }
    Partition& partition = partition_of(*message);
    partition.caught_up = false;
    advance(partition, message->offset + 1);
    bytes += message->len;
    if (message->offset >= partition.end || (skips_tombstones_ && message->payload == nullptr)) continue;
    if (std::exchange(current, &partition) != &partition)
      ticks.push_back({static_cast<Row>(messages.size()), Tick::Kind::partition, partition.number});
    messages.push_back(std::move(message));
  }
}

/// Once its prefetch queue has been full, librdkafka before 2.2 stops fetching for up to a second. A request to the
/// partition's broker wakes it.
void Consumer::nudge_fetching() {
  for (const auto& [name, partition] : partitions_) {
    if (partition.caught_up || !partition.fetching || context_.stop_token().stop_requested()) continue;
    try {
      client_->resolve({name.first, name.second, RD_KAFKA_OFFSET_END}, kIdleWait);
    } catch (const Error&) {
      return;  // A broker that does not answer has nothing to fetch, and librdkafka logs why.
    }
    if (rd_kafka_queue_length(queue_.get()) > 0) return;
  }
}

Consumer::Partition& Consumer::partition_of(const rd_kafka_message_t& message) {
  if (message.rkt != latest_topic_ || latest_->next.partition != message.partition) {
    latest_ = &partitions_.at({rd_kafka_topic_name(message.rkt), message.partition});
    latest_topic_ = message.rkt;
  }
  return *latest_;
}

void Consumer::advance(Partition& partition, std::int64_t offset) {
  offset = std::min(offset, partition.end);
  if (offset <= partition.next.offset) return;
  partition.next.offset = offset;
  moved_ = true;
  if (offset == partition.end) --unfinished_;
}

void Consumer::on_event(const rd_kafka_message_t& event) {
  client_->check();
  if (event.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    // Transaction markers take up offsets, so the last message need not be just below the end.
    partition_of(event).caught_up = true;
    advance(partition_of(event), event.offset);
  } else if (event.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
    Partition& partition = partition_of(event);
    if (partition.next.offset == partition.end) return;
    const std::int64_t oldest = subscription_->recover_from_bad_offset(*client_, partition.next);
    context_.logger().warning("topic {} partition {}: skipping {} deleted offsets", partition.next.topic,
                              event.partition, oldest - partition.next.offset);
    set_fetching(partition, false);
    advance(partition, oldest);
  } else if (event.err == RD_KAFKA_RESP_ERR__TRANSPORT || event.err == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN ||
             event.err == RD_KAFKA_RESP_ERR__TIMED_OUT) {
    context_.logger().warning("{}", rd_kafka_message_errstr(&event));
  } else {
    throw Error("cannot read from Kafka at {}: {}. Check the topic, and the client's rights to it.",
                subscription_->options().servers, rd_kafka_message_errstr(&event));
  }
}

void Consumer::discover_partitions() {
  const kafka::SourceOptions& options = subscription_->options();
  if (options.stop_at_end || Clock::now() < next_discovery_) return;
  std::vector<kafka::Offset> found;
  try {
    for (const std::string& topic : options.topics) {
      const int count = client_->partition_counts(topic.c_str(), kMetadataWait)[topic];
      for (kafka::Offset start{topic, 0, 0}; start.partition < count; ++start.partition) {
        if (owns(start) && !partitions_.contains({topic, start.partition})) found.push_back(start);
      }
    }
  } catch (const Error& error) {
    context_.logger().warning("{}", error.what());
  }
  for (const kafka::Offset& start : found) {
    if (!partitions_.contains({start.topic, start.partition})) assign(start, INT64_MAX);
  }
  next_discovery_ = Clock::now() + options.discovery_interval;
}

/// One receipt is out at a time. When it is gone, all that was emitted before it is safe, unless the job has halted.
void Consumer::commit_what_is_safe() {
  const kafka::SourceOptions& options = subscription_->options();
  if (options.group.empty() || context_.takes_checkpoints() || receipt_.lock()) return;
  if (!unconfirmed_.empty() && !context_.cursor().halted()) {
    // A commit that fails is logged by librdkafka, and only means that more is read again after a restart.
    rd_kafka_commit(client_->get(), to_list(std::exchange(unconfirmed_, {})).get(), 1);
  }
  if (!moved_ || Clock::now() < next_receipt_) return;
  const Receipt receipt = std::make_shared<char>();
  context_.send_receipt(receipt);
  receipt_ = receipt;
  unconfirmed_ = positions();
  moved_ = false;
  next_receipt_ = Clock::now() + options.commit_interval;
}

std::vector<kafka::Offset> Consumer::positions() const {
  std::vector<kafka::Offset> offsets;
  offsets.reserve(partitions_.size());
  for (const auto& [name, partition] : partitions_) offsets.push_back(partition.next);
  return offsets;
}

void Consumer::commit_on_delivery() {
  const bool is_safe = context_.takes_checkpoints();
  const auto commit = [subscription = subscription_, client = client_, offsets = is_safe ? checkpointed_ : positions(),
                       logger = context_.logger()] {
    try {
      subscription->commit_now(*client, offsets);
    } catch (const Error& error) {
      logger.warning("the group's offsets are behind, so the last records may be read again: {}", error.what());
    }
  };
  if (context_.has_successor() || context_.cursor().halted()) return;
  is_safe ? commit() : context_.on_delivered(commit);
}

}  // namespace millrace::detail
