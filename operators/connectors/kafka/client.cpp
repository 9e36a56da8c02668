#include <millrace/operators/connectors/kafka/client.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/text.hpp>

#include <syslog.h>

#include <algorithm>
#include <array>
#include <future>
#include <thread>

namespace millrace::detail {
namespace {

using ErrorText = std::array<char, 512>;

constexpr std::chrono::seconds kLongestClose{1};
constexpr std::chrono::milliseconds kFirstRetryDelay{20};
constexpr std::chrono::milliseconds kLongestRetryDelay{500};

/// How long the news of a topic that has just been created may take to reach every broker.
constexpr std::chrono::milliseconds kTopicPropagation{2000};

using AssignmentError = Held<rd_kafka_error_t, rd_kafka_error_destroy>;

}  // namespace

PartitionList to_list(const std::vector<kafka::Offset>& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const kafka::Offset& each : offsets)
    rd_kafka_topic_partition_list_add(list.get(), each.topic.c_str(), each.partition)->offset = each.offset;
  return list;
}

std::vector<kafka::Offset> every_partition(const std::map<std::string, int>& partition_counts, std::int64_t offset) {
  std::vector<kafka::Offset> offsets;
  for (const auto& [topic, count] : partition_counts) {
    for (std::int32_t partition = 0; partition < count; ++partition) offsets.push_back({topic, partition, offset});
  }
  return offsets;
}

KafkaClient::KafkaClient(rd_kafka_type_t type, const std::string& servers, const kafka::Properties& defaults,
                         const kafka::Properties& properties)
    : servers_(servers) {
  Held<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  ErrorText complaint{};
  for (const kafka::Properties& layer : {kafka::Properties{{"bootstrap.servers", servers}}, defaults, properties}) {
    for (const auto& [name, value] : layer) {
      if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), complaint.data(), complaint.size()) ==
          RD_KAFKA_CONF_OK)
        continue;
      throw Error("Kafka property \"{}\" is refused: {}. See librdkafka's list of properties.", name, complaint.data());
    }
  }
  rd_kafka_conf_set_opaque(conf.get(), reports_.get());
  rd_kafka_conf_set_log_cb(conf.get(), on_log);
  rd_kafka_conf_set_error_cb(conf.get(), on_error);
  if (type == RD_KAFKA_PRODUCER) rd_kafka_conf_set_dr_msg_cb(conf.get(), on_delivery);
  handle_ = rd_kafka_new(type, conf.get(), complaint.data(), complaint.size());
  if (handle_ == nullptr) throw Error("cannot make a Kafka client: {}. Check its properties.", complaint.data());
  static_cast<void>(conf.release());  // NOLINT(bugprone-unused-return-value): the client owns it now
}

KafkaClient::~KafkaClient() {
  {
    const std::scoped_lock lock(reports_->mutex);
    reports_->logger.reset();
  }
  std::promise<void> promise;
  const std::future<void> closed = promise.get_future();
  std::thread closer([handle = handle_, reports = reports_, promise = std::move(promise)]() mutable {
    rd_kafka_destroy(handle);
    promise.set_value();
  });
  if (!is_abandoned_ && closed.wait_for(kLongestClose) == std::future_status::ready) {
    closer.join();
  } else {
    closer.detach();
  }
}

void KafkaClient::log_to(const Logger& logger) {
  const std::scoped_lock lock(reports_->mutex);
  reports_->logger = logger;
}

void KafkaClient::on_log(const rd_kafka_t* handle, int level, const char* /*facility*/, const char* text) {
  Reports& reports = *static_cast<Reports*>(rd_kafka_opaque(handle));
  const std::scoped_lock lock(reports.mutex);
  if (level <= LOG_WARNING) reports.latest_complaint = text;
  if (reports.logger) level <= LOG_WARNING ? reports.logger->warning("{}", text) : reports.logger->debug("{}", text);
}

/// librdkafka logs the errors of connections as well, and TopicMonitor finds those of topics.
void KafkaClient::on_error(rd_kafka_t* /*handle*/, int error, const char* text, void* erased) {
  Reports& reports = *static_cast<Reports*>(erased);
  if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) reports.all_brokers_down = true;
  // An answer that is too large is fatal, since librdkafka would fetch it and drop it for ever.
  if (!std::string_view(text).contains("receive.message.max.bytes")) return;
  const std::scoped_lock lock(reports.mutex);
  reports.fault = fmt::format("an answer from Kafka is too large: {}. Raise that property.", text);
}

void KafkaClient::on_delivery(rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* erased) {
  Reports& reports = *static_cast<Reports*>(erased);
  if (message->err == kNoKafkaError) {
    reports.acknowledged.fetch_add(1, std::memory_order_relaxed);
    reports.all_brokers_down.store(false, std::memory_order_relaxed);
    return;
  }
  const std::scoped_lock lock(reports.mutex);
  if (!reports.fault.empty()) return;
  reports.fault = fmt::format("cannot deliver a message to topic {}: {}. {}", rd_kafka_topic_name(message->rkt),
                              rd_kafka_err2str(message->err), remedy_for(message->err));
}

KafkaError KafkaClient::describe(const std::vector<std::string>& topics, TopicStates& states,
                                 std::chrono::milliseconds timeout) const {
  // One request covers the topics that the client has handles for.
  std::vector<TopicHandle> handles;
  handles.reserve(topics.size());
  for (const std::string& topic : topics) handles.emplace_back(rd_kafka_topic_new(handle_, topic.c_str(), nullptr));
  const rd_kafka_metadata_t* answer = nullptr;
  const KafkaError error =
      rd_kafka_metadata(handle_, topics.empty() ? 1 : 0, nullptr, &answer, milliseconds_of(timeout));
  if (error != kNoKafkaError) return error;
  const Held<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
  states.clear();
  for (const rd_kafka_metadata_topic_t& each :
       std::span(metadata->topics, static_cast<std::size_t>(metadata->topic_cnt)))
    states[each.topic] = {each.err, each.partition_cnt};
  return kNoKafkaError;
}

KafkaError KafkaClient::resolve(const std::vector<kafka::Offset>& logical, PartitionOffsets& offsets,
                                std::chrono::milliseconds timeout) const {
  const PartitionList list = to_list(logical);
  const KafkaError error = rd_kafka_offsets_for_times(handle_, list.get(), milliseconds_of(timeout));
  if (error != kNoKafkaError) return error;
  for (const rd_kafka_topic_partition_t& each : items(*list)) {
    if (each.err != kNoKafkaError) return each.err;
    if (each.offset < 0) return RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE;
    offsets[{each.topic, each.partition}] = each.offset;
  }
  return kNoKafkaError;
}

void KafkaClient::retry(std::string_view action, std::chrono::milliseconds patience,
                        const std::function<KafkaError()>& request) const {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (auto delay = kFirstRetryDelay;; delay = std::min(2 * delay, kLongestRetryDelay)) {
    const KafkaError error = request();
    if (!is_retriable(error) || std::chrono::steady_clock::now() + delay >= deadline) return require(error, action);
    std::this_thread::sleep_for(delay);
  }
}

std::map<std::string, int> KafkaClient::require_topics(const std::vector<std::string>& topics, std::string_view use,
                                                       std::chrono::milliseconds timeout) const {
  TopicStates states;
  // Asking for all topics cannot make a broker create a mistyped one.
  const auto ask = [&] { return describe({}, states, timeout); };
  retry("reach", timeout, ask);
  const auto known_by = std::chrono::steady_clock::now() + std::min(kTopicPropagation, timeout);
  std::map<std::string, int> counts;
  for (const std::string& topic : topics) {
    bool asks_again = false;
    retry(fmt::format("{} topic {} of", use, topic), kTimeoutsForElection * timeout, [&] {
      if (const KafkaError error = std::exchange(asks_again, true) ? ask() : kNoKafkaError; error != kNoKafkaError)
        return error;
      const auto [error, partitions] = states[topic];
      if (is_missing_topic(error) && std::chrono::steady_clock::now() >= known_by)
        throw Error("Kafka at {} has no topic {} that this client may {}. Check its name, or create it.", servers_,
                    excerpt(topic), use);
      counts[topic] = partitions;
      return error == kNoKafkaError && partitions == 0 ? RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE : error;
    });
  }
  return counts;
}

void KafkaClient::start_fetching(const std::vector<kafka::Offset>& offsets) const {
  const AssignmentError error(rd_kafka_incremental_assign(handle_, to_list(offsets).get()));
  require(rd_kafka_error_code(error.get()), "read from");
}

void KafkaClient::stop_fetching(const std::vector<kafka::Offset>& partitions) const {
  const AssignmentError error(rd_kafka_incremental_unassign(handle_, to_list(partitions).get()));
  require(rd_kafka_error_code(error.get()), "read from");
}

void KafkaClient::check() const {
  if (ErrorText fault{}; rd_kafka_fatal_error(handle_, fault.data(), fault.size()) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw Error("the client of Kafka at {} has given up: {}. Check the broker, and run the job again.", servers_,
                fault.data());
  }
  const std::scoped_lock lock(reports_->mutex);
  if (!reports_->fault.empty()) throw Error(reports_->fault);
}

void KafkaClient::require(KafkaError error, std::string_view action) const {
  if (error == kNoKafkaError) return;
  const std::scoped_lock lock(reports_->mutex);
  // A broker's own answer is the cause, whatever went wrong with a connection before.
  const bool quotes = error < RD_KAFKA_RESP_ERR_UNKNOWN && !reports_->latest_complaint.empty();
  throw Error("cannot {} Kafka at {}: {}{}. {}", action, servers_, rd_kafka_err2str(error),
              quotes ? fmt::format(" ({})", reports_->latest_complaint) : "", remedy_for(error));
}

}  // namespace millrace::detail
