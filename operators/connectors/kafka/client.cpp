#include <millrace/operators/connectors/kafka/client.hpp>

#include <millrace/engine/core/error.hpp>
#include <millrace/engine/core/text.hpp>

#include <syslog.h>

#include <array>
#include <future>
#include <thread>

namespace millrace::detail {
namespace {

using Complaint = std::array<char, 512>;

constexpr std::chrono::seconds kLongestClose{1};

}  // namespace

PartitionList to_list(const std::vector<kafka::Offset>& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const kafka::Offset& each : offsets)
    rd_kafka_topic_partition_list_add(list.get(), each.topic.c_str(), each.partition)->offset = each.offset;
  return list;
}

KafkaClient::KafkaClient(rd_kafka_type_t type, const std::string& servers, const kafka::Properties& defaults,
                         const kafka::Properties& properties)
    : servers_(servers) {
  Held<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  Complaint complaint{};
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
  rd_kafka_conf_set_error_cb(
      conf.get(), [](rd_kafka_t* /*handle*/, int /*error*/, const char* /*logged_anyway*/, void* /*reports*/) {});
  if (type == RD_KAFKA_PRODUCER) rd_kafka_conf_set_dr_msg_cb(conf.get(), on_delivery);
  handle_ = rd_kafka_new(type, conf.get(), complaint.data(), complaint.size());
  if (handle_ == nullptr) throw Error("cannot make a Kafka client: {}. Check its properties.", complaint.data());
  static_cast<void>(conf.release());  // NOLINT(bugprone-unused-return-value): the client owns it now
}

KafkaClient::~KafkaClient() {
  {
    const std::lock_guard lock(reports_->mutex);
    reports_->logger.reset();
  }
  std::promise<void> promise;
  const std::future<void> closed = promise.get_future();
  std::thread closer([handle = handle_, reports = reports_, promise = std::move(promise)]() mutable {
    rd_kafka_destroy(handle);
    promise.set_value();
  });
  closed.wait_for(kLongestClose) == std::future_status::ready ? closer.join() : closer.detach();
}

void KafkaClient::log_to(const Logger& logger) {
  const std::lock_guard lock(reports_->mutex);
  reports_->logger = logger;
}

void KafkaClient::on_log(const rd_kafka_t* handle, int level, const char* /*facility*/, const char* text) {
  Reports& reports = *static_cast<Reports*>(rd_kafka_opaque(handle));
  const std::lock_guard lock(reports.mutex);
  if (level <= LOG_WARNING) reports.latest_complaint = text;
  if (reports.logger) level <= LOG_WARNING ? reports.logger->warning("{}", text) : reports.logger->debug("{}", text);
}

void KafkaClient::on_delivery(rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* erased) {
  if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  Reports& reports = *static_cast<Reports*>(erased);
  const std::lock_guard lock(reports.mutex);
  if (reports.failed_delivery.empty())
    reports.failed_delivery =
        fmt::format("topic {}: {}", rd_kafka_topic_name(message->rkt), rd_kafka_err2str(message->err));
}

std::map<std::string, int> KafkaClient::partition_counts(const char* topic, std::chrono::milliseconds timeout) const {
  const Held<rd_kafka_topic_t, rd_kafka_topic_destroy> only(
      topic != nullptr ? rd_kafka_topic_new(handle_, topic, nullptr) : nullptr);
  const rd_kafka_metadata_t* answer = nullptr;
  require(rd_kafka_metadata(handle_, only ? 0 : 1, only.get(), &answer, milliseconds_of(timeout)), "reach");
  const Held<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
  std::map<std::string, int> counts;
  for (const rd_kafka_metadata_topic_t& each :
       std::span(metadata->topics, static_cast<std::size_t>(metadata->topic_cnt))) {
    if (each.err == RD_KAFKA_RESP_ERR_NO_ERROR || each.err == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE)
      counts[each.topic] = each.partition_cnt;
  }
  return counts;
}

std::map<std::string, int> KafkaClient::require_topics(const std::vector<std::string>& topics, std::string_view use,
                                                       std::chrono::milliseconds timeout) const {
  // Asking for all topics cannot make a broker create a mistyped one.
  const std::map<std::string, int> all = partition_counts(nullptr, timeout);
  std::map<std::string, int> counts;
  for (const std::string& topic : topics) {
    if (!all.contains(topic))
      throw Error("Kafka at {} has no topic {} that this client may {}. Check its name, or create it.", servers_,
                  excerpt(topic), use);
    counts.insert(*all.find(topic));
  }
  return counts;
}

std::int64_t KafkaClient::resolve(const kafka::Offset& logical, std::chrono::milliseconds timeout) const {
  const PartitionList list = to_list({logical});
  require(rd_kafka_offsets_for_times(handle_, list.get(), milliseconds_of(timeout)), "read a partition's offsets from");
  require(list->elems->err, "read a partition's offsets from");
  return list->elems->offset;
}

void KafkaClient::check() const {
  if (Complaint fault{}; rd_kafka_fatal_error(handle_, fault.data(), fault.size()) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw Error("the client of Kafka at {} has given up: {}. Check the broker, and run the job again.", servers_,
                fault.data());
  }
  const std::lock_guard lock(reports_->mutex);
  if (reports_->failed_delivery.empty()) return;
  throw Error("cannot deliver a message to {}. Check the broker at {}, and run the job again.",
              reports_->failed_delivery, servers_);
}

void KafkaClient::require(rd_kafka_resp_err_t error, std::string_view action) const {
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const std::lock_guard lock(reports_->mutex);
  const std::string& detail = reports_->latest_complaint;
  throw Error("cannot {} Kafka at {}: {}{}. Check the address, the broker and the properties.", action, servers_,
              rd_kafka_err2str(error), detail.empty() ? "" : fmt::format(" ({})", detail));
}

}  // namespace millrace::detail
