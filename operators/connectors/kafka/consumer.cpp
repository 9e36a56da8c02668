#include <millrace/operators/connectors/kafka/consumer.hpp>

#include <millrace/engine/base/error.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kIdleWait{100};
constexpr milliseconds kBusyWait{2};
constexpr milliseconds kReportInterval{50};
constexpr milliseconds kFetchErrorShown{1500};  // Longer than librdkafka waits before it fetches again.
constexpr std::size_t kMostTurnBytes = 1 << 20;

/// When to commit the same offsets again. A broker forgets those that are not, by default after a week.
std::chrono::steady_clock::time_point time_to_repeat(const kafka::SourceOptions& options) {
  return std::chrono::steady_clock::now() +
         60 * std::min<milliseconds>(options.commit_interval, std::chrono::minutes(1));
}

std::optional<Bytes> bytes_at(const void* data, std::size_t size) {
  if (data == nullptr) return std::nullopt;
  return Bytes(static_cast<const char*>(data), size);
}

kafka::Message<Bytes> metadata_of(const rd_kafka_message_t& raw) {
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

}  // namespace

Consumer::Consumer(OperatorContext& context, std::shared_ptr<const Subscription> subscription, EmitMessages emit,
                   bool skips_tombstones)
    : subscription_(std::move(subscription)),
      context_(context),
      emit_(std::move(emit)),
      skips_tombstones_(skips_tombstones),
      client_(subscription_->connect(context.parallelism())),
      monitor_(subscription_->monitor(context.event_time().tracks_splits())),
      queue_(rd_kafka_queue_get_consumer(client_->get())),
      on_stop_(context.stop_token(), [this] { rd_kafka_queue_yield(queue_.get()); }),
      next_discovery_(Clock::now() + subscription_->options().discovery_interval),
      next_repeat_(time_to_repeat(subscription_->options())) {
  client_->log_to(context.logger());
  for (const PartitionRange& range : subscription_->partitions()) {
    if (!owns(range.start)) continue;
    partitions_[{range.start.topic, range.start.partition}].high = range.end;
    assign(range.start, subscription_->options().stop_at_end ? range.end : INT64_MAX);
  }
  if (!context.stores_checkpoints()) safe_offsets_ = positions();
}

bool Consumer::owns(const kafka::Offset& partition) const {
  const std::uint64_t place = hash_key(partition.topic) + static_cast<std::uint64_t>(partition.partition);
  return std::cmp_equal(place % static_cast<std::uint64_t>(context_.parallelism()), context_.subtask_index());
}

void Consumer::assign(const kafka::Offset& start, std::int64_t end) {
  const auto [entry, is_new] = partitions_.try_emplace({start.topic, start.partition});
  if (!is_new && entry->second.next.offset < entry->second.end) --unfinished_;
  entry->second = {start, end, Subscription::number_of(start.topic, start.partition), entry->second.high};
  entry->second.last = {start.offset - 1};
  if (start.offset < end) ++unfinished_;
}

void Consumer::save(Snapshot& snapshot) {
  std::vector<PartitionRange> ranges;
  ranges.reserve(partitions_.size());
  for (const auto& [name, partition] : partitions_) ranges.push_back({partition.next, partition.end});
  snapshot.put_made("partitions", std::move(ranges));
  snapshot.put_made("fingerprints", trusted_fingerprints());
  if (snapshot.is_handover()) snapshot.put("safe offsets", safe_offsets_);
}

void Consumer::restore(const Restored& restored) {
  const kafka::SourceOptions& options = subscription_->options();
  std::vector<kafka::Offset> starts;
  for (const auto& ranges : restored.all<std::vector<PartitionRange>>("partitions")) {
    for (const auto& [start, end] : ranges) {
      if (!std::ranges::contains(options.topics, start.topic))
        restored.refuse(fmt::format("it no longer reads topic {}", excerpt(start.topic)));
      if (!owns(start)) continue;
      const auto known = partitions_.find({start.topic, start.partition});
      const std::int64_t end_now = known != partitions_.end() ? known->second.end : end;
      assign(start, options.stop_at_end ? std::min(end, end_now) : INT64_MAX);
      starts.push_back(start);
    }
  }
  Fingerprints own;
  for (const Fingerprints& piece : restored.all<Fingerprints>("fingerprints")) {
    for (const auto& [name, fingerprint] : piece) {
      if (fingerprint.hash && partitions_.contains(name)) own[name] = partitions_.at(name).last = fingerprint;
    }
  }
  safe_offsets_.clear();
  for (const auto& piece : restored.all<std::vector<kafka::Offset>>("safe offsets"))
    std::ranges::copy_if(piece, std::back_inserter(safe_offsets_), [this](const auto& each) { return owns(each); });
  if (restored.is_handover()) return;
  if (const auto difference = subscription_->find_replaced_topic(starts, own, context_.cancel_token()))
    restored.refuse(*difference);
}

Fingerprints Consumer::trusted_fingerprints() {
  Fingerprints latest;
  for (const auto& [name, partition] : partitions_) latest.emplace(name, partition.last);
  return monitor_->verifier().note(latest);
}

CheckpointNumber Consumer::prepare_commit(Checkpoint checkpoint) {
  if (!prepared_ || checkpoint.is_last) prepared_ = {checkpoint, positions()};
  return checkpoint.number;
}

void Consumer::commit(CheckpointNumber safe) {
  const kafka::SourceOptions& options = subscription_->options();
  bool is_due = context_.stores_checkpoints() || Clock::now() >= next_repeat_;
  if (prepared_ && prepared_->checkpoint.number <= safe) {
    is_all_safe_ = prepared_->checkpoint.is_last;
    is_due = is_due || prepared_->offsets != safe_offsets_;
    safe_offsets_ = std::exchange(prepared_, std::nullopt)->offsets;
  }
  // The last offsets wait for close(), as the job's files are not yet published.
  if (!is_due || is_all_safe_ || options.group.empty() || safe_offsets_.empty()) return;
  // A commit that fails is logged by librdkafka, and only means that more is read again after a restart.
  rd_kafka_commit(client_->get(), to_list(safe_offsets_).get(), 1);
  next_repeat_ = time_to_repeat(options);
}

void Consumer::repeat_ticks() {
  if (!context_.event_time().tracks_splits()) return;
  for (const auto& [name, partition] : partitions_)
    context_.outlet().emit_tick(Tick::Kind::partition, partition.number);
}

/// Assigning afresh drops what was prefetched, and goes on from the next offset that the job needs.
void Consumer::set_fetching(Partition& partition, bool fetching) {
  if (std::exchange(partition.fetching, fetching) == fetching) return;
  if (fetching) {
    client_->start_fetching({partition.next});
  } else {
    client_->stop_fetching({partition.next});
  }
  partition.caught_up = false;
}

Source::Taken Consumer::take(Row records) {
  messages_.clear();
  values_.clear();
  if (ended()) return Taken::end;
  ticks_.clear();
  for (auto& [name, partition] : partitions_) {
    set_fetching(partition, partition.next.offset < partition.end && !context_.event_time().is_ahead(partition.number));
    if (!std::exchange(partition.announced, true)) ticks_.push_back({0, Tick::Kind::partition, partition.number});
  }
  fetch(records);
  if (Clock::now() < next_report_ && !ended()) return Taken::some;
  next_report_ = Clock::now() + kReportInterval;
  show_lag();
  check_health();
  return Taken::some;
}

void Consumer::emit() {
  if (context_.event_time().tracks_splits() && context_.cursor().first == 0) context_.outlet().forward_ticks(ticks_);
  emit_(values_, [this](Row row) { return metadata_of(*messages_[row]); }, context_.outlet());
}

std::optional<std::string> Consumer::locate(Row row) const {
  const rd_kafka_message_t& message = *messages_[row];
  return fmt::format("topic {} partition {} offset {}", rd_kafka_topic_name(message.rkt), message.partition,
                     message.offset);
}

void Consumer::check_health() {
  const std::shared_ptr<const TopicHealth> health = monitor_->health();
  if (!health->fault.empty()) throw Error(health->fault);
  client_->check();
  trusted_fingerprints();
  // A source that has ended will miss the verifier's next check, so it checks now. That is skipped if the monitor has
  // had no answer yet, as the job has then only just begun.
  if (ended() && health->is_fresh() && !health->ends.empty()) monitor_->verifier().check_now(context_.cancel_token());
  monitor_->verifier().require_same_topics();
  show_trouble(health->trouble.empty() && Clock::now() < fetch_error_until_ ? fetch_error_ : health->trouble);
  if (context_.event_time().tracks_splits()) report_quiet_and_ended(*health);
  discover_partitions(*health);
}

void Consumer::show_trouble(std::string trouble) {
  if (trouble == trouble_) return;
  // Every subtask sees the same trouble, so only the first logs it.
  if (!trouble.empty() && context_.subtask_index() == 0) context_.logger().warning("{}. Trying again.", trouble);
  trouble_ = std::move(trouble);
  context_.trouble().report(trouble_);
}

/// Updates the lag metric from the client's latest news of each partition's end, which costs no request.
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

/// A partition is quiet only if its leader has just said that it has no more. The end of an outage starts every silence
/// afresh, since producers will now send what they have held.
void Consumer::report_quiet_and_ended(const TopicHealth& health) {
  const auto before = static_cast<Row>(messages_.size());
  if (partitions_.empty()) return ticks_.push_back({before, Tick::Kind::idle});
  const bool is_reliable = std::exchange(outages_, health.outages) == health.outages && health.is_fresh();
  const Millis age =
      context_.settings().clock ? 0 : std::chrono::ceil<Duration>(Clock::now() - health.asked_at).count();
  ticks_.push_back({before, Tick::Kind::quiet_as_of, context_.processing_time() - age});
  for (const auto& [name, partition] : partitions_) {
    const auto end = health.ends.find(name);
    const bool is_quiet =
        is_reliable && end != health.ends.end() && std::max(end->second, partition.high) <= partition.next.offset;
    const Tick::Kind kind = is_quiet ? Tick::Kind::partition_quiet : Tick::Kind::partition_busy;
    ticks_.push_back(
        {before, partition.next.offset >= partition.end ? Tick::Kind::partition_ended : kind, partition.number});
  }
}

void Consumer::fetch(std::size_t limit) {
  if (rd_kafka_queue_length(queue_.get()) == 0) context_.before_blocking();
  Partition* current = nullptr;
  const auto end_run = [&] {
    if (current != nullptr) current->last = Fingerprint::of(*messages_.back());
  };
  const bool behind = std::ranges::any_of(partitions_, [](const auto& entry) {
    return !entry.second.caught_up && entry.second.next.offset < entry.second.end;
  });
  for (std::size_t bytes = 0; messages_.size() < limit && bytes < kMostTurnBytes && !ended();) {
    const milliseconds wait = behind ? kBusyWait : std::min(kIdleWait, subscription_->options().commit_interval);
    Received message(rd_kafka_consume_queue(queue_.get(), messages_.empty() ? milliseconds_of(wait) : 0));
    if (!message && behind && messages_.empty()) nudge_fetching();
    if (!message) break;
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      on_event(*message);
      if (messages_.empty()) return;
      continue;
    }
    Partition& partition = partition_of(*message);
    if (message->offset < partition.next.offset) continue;
    partition.caught_up = false;
    advance(partition, message->offset + 1);
    bytes += message->len;
    if (message->offset >= partition.end || (skips_tombstones_ && message->payload == nullptr)) continue;
    if (current != &partition) {
      end_run();
      current = &partition;
      ticks_.push_back({static_cast<Row>(messages_.size()), Tick::Kind::partition, partition.number});
    }
    values_.emplace_back(static_cast<const char*>(message->payload), message->len);
    messages_.push_back(std::move(message));
  }
  end_run();
}

/// Once its prefetch queue has been full, librdkafka before 2.2 stops fetching for up to a second. A request to the
/// partition's broker wakes it.
void Consumer::nudge_fetching() {
  std::vector<kafka::Offset> behind;
  for (const auto& [name, partition] : partitions_) {
    if (partition.fetching && !partition.caught_up) behind.push_back({name.first, name.second, RD_KAFKA_OFFSET_END});
  }
  if (behind.empty() || context_.stop_token().stop_requested()) return;
  PartitionOffsets ignored;
  client_->resolve(behind, ignored, kIdleWait);  // A broker that does not answer has nothing to fetch.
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
    const std::int64_t oldest = subscription_->recover_from_bad_offset(partition.next);
    context_.logger().warning("topic {} partition {}: skipping {} deleted offsets", partition.next.topic,
                              event.partition, oldest - partition.next.offset);
    set_fetching(partition, false);
    advance(partition, oldest);
  } else if (event.rkt == nullptr && (subscription_->options().group.empty() || is_retriable(event.err))) {
    // Fetching does not need the group's coordinator.
    context_.logger().debug("{}", rd_kafka_message_errstr(&event));
  } else {
    const std::string subject = event.rkt != nullptr ? fmt::format("read topic {}", rd_kafka_topic_name(event.rkt))
                                                     : fmt::format("use group \"{}\"", subscription_->options().group);
    fetch_error_ = fmt::format("cannot {} of Kafka at {}: {}", subject, subscription_->options().servers,
                               rd_kafka_message_errstr(&event));
    if (!is_retriable(event.err)) throw Error("{}. {}", fetch_error_, remedy_for(event.err));
    fetch_error_until_ = Clock::now() + kFetchErrorShown;
  }
}

void Consumer::discover_partitions(const TopicHealth& health) {
  const kafka::SourceOptions& options = subscription_->options();
  if (options.stop_at_end || Clock::now() < next_discovery_) return;
  for (const kafka::Offset& start : every_partition(health.partition_counts, 0)) {
    if (owns(start) && !partitions_.contains({start.topic, start.partition})) assign(start, INT64_MAX);
  }
  next_discovery_ = Clock::now() + options.discovery_interval;
}

std::vector<kafka::Offset> Consumer::positions() const {
  std::vector<kafka::Offset> offsets;
  offsets.reserve(partitions_.size());
  for (const auto& [name, partition] : partitions_) offsets.push_back(partition.next);
  return offsets;
}

void Consumer::close() {
  if (!is_all_safe_ || context_.cursor().halted()) return;
  const auto commit = [subscription = subscription_, client = client_, monitor = monitor_, offsets = safe_offsets_,
                       logger = context_.logger()] {
    try {
      subscription->commit_last(*client, offsets, *monitor->health());
    } catch (const Error& error) {
      logger.warning("the group's offsets are behind, so the last records may be read again: {}", error.what());
    }
  };
  if (context_.stores_checkpoints()) return commit();
  context_.on_success(commit);
}

}  // namespace millrace::detail
