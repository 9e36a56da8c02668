#include <millrace/operators/connectors/kafka/topic_monitor.hpp>

#include <millrace/operators/connectors/sleep.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace millrace::detail {
namespace {

constexpr std::chrono::milliseconds kAskInterval{1000};
constexpr std::chrono::milliseconds kAskIntervalForEventTime{200};
constexpr std::chrono::milliseconds kLongestAnswerWait{2000};

/// An answer is overdue when it has taken this much longer than a few round trips.
constexpr std::chrono::milliseconds kAnswerSlack{1000};

}  // namespace

TopicMonitor::TopicMonitor(kafka::SourceOptions options, std::shared_ptr<KafkaClient> client,
                           std::map<std::string, int> partition_counts, bool feeds_event_time)
    : options_(std::move(options)),
      client_(std::move(client)),
      interval_(std::min(feeds_event_time ? kAskIntervalForEventTime : kAskInterval, options_.discovery_interval)),
      // The job has just been prepared, so the brokers were answering a moment ago.
      health_(std::make_shared<TopicHealth>(
          TopicHealth{.partition_counts = std::move(partition_counts), .stale_at = Clock::now() + kLongestAnswerWait})),
      verifier_(*client_, options_.discovery_interval),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::shared_ptr<const TopicHealth> TopicMonitor::health() const {
  const std::scoped_lock lock(mutex_);
  return health_;
}

/// The timeout of one request. It is short, since a job that is ending waits for the current request.
std::chrono::milliseconds TopicMonitor::answer_wait() const { return std::min(options_.timeout, kLongestAnswerWait); }

void TopicMonitor::run(const std::stop_token& stop) {
  Clock::time_point next_topics;
  do {
    TopicHealth health = *this->health();
    const bool asks_for_topics = Clock::now() >= next_topics;
    if (asks_for_topics) {
      ask_for_topics(health);
      next_topics = Clock::now() + std::min(kAskInterval, options_.discovery_interval);
    }
    if (stop.stop_requested()) return;
    if (!health.trouble.empty() || !ask_for_ends(health)) next_topics = {};
    if (asks_for_topics && health.trouble.empty() && !health.is_fresh())
      health.trouble = fmt::format("a partition at {} has no leader that answers", options_.servers);
    const std::scoped_lock lock(mutex_);
    health_ = std::make_shared<TopicHealth>(std::move(health));
  } while (sleep_for(interval_, stop));
}

void TopicMonitor::ask_for_topics(TopicHealth& health) {
  TopicStates states;
  if (client_->describe(options_.topics, states, answer_wait()) != kNoKafkaError) {
    health.trouble = fmt::format("no broker of {} can be reached", options_.servers);
    missing_since_.reset();
    return;
  }
  // The ends are from before the trouble, and stay stale until they have been asked for again.
  if (!std::exchange(health.trouble, {}).empty()) health.stale_at = {};
  for (auto& [topic, count] : health.partition_counts) {
    auto [error, count_now] = states[topic];
    if (error == kNoKafkaError && count_now < count) error = RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;
    count = std::max(count, count_now);
    if (error == kNoKafkaError || (is_retriable(error) && !is_missing_topic(error))) continue;
    health.trouble = fmt::format("topic {} cannot be read: {}", topic, rd_kafka_err2str(error));
    // A broker that has just started may not know yet of a topic, or of the rights to it.
    if (!missing_since_) missing_since_ = Clock::now();
    if (Clock::now() - *missing_since_ >= options_.timeout)
      health.fault = fmt::format("{}. {}", health.trouble, remedy_for(error));
  }
  if (health.trouble.empty() && std::exchange(missing_since_, std::nullopt)) verifier_.check_soon();
}

bool TopicMonitor::ask_for_ends(TopicHealth& health) {
  const Clock::time_point asked_at = Clock::now();
  PartitionOffsets ends;
  if (client_->resolve(every_partition(health.partition_counts, RD_KAFKA_OFFSET_END), ends, answer_wait()) !=
      kNoKafkaError)
    return false;
  const bool was_out = !health.is_fresh();
  const bool has_shrunk =
      std::ranges::any_of(health.ends, [&](const auto& before) { return ends[before.first] < before.second; });
  if (was_out || has_shrunk) verifier_.check_soon();
  health.outages += was_out ? 1 : 0;
  quickest_answer_ = std::min(quickest_answer_, Clock::now() - asked_at);
  health.ends = std::move(ends);
  health.asked_at = asked_at;
  health.stale_at = Clock::now() + interval_ + kAnswerSlack + 4 * quickest_answer_;
  return true;
}

}  // namespace millrace::detail
