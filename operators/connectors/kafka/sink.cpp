#include <millrace/operators/connectors/kafka/sink.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/connectors/kafka/client.hpp>

#include <algorithm>
#include <charconv>

namespace millrace::detail {
namespace {

using Clock = std::chrono::steady_clock;

/// How often a wait looks for a cancel, and an idle producer for failed deliveries.
constexpr std::chrono::milliseconds kPollInterval{50};

/// How long a message may go unacknowledged, once it has lingered, before that counts as trouble.
constexpr std::chrono::seconds kUsualDelivery{2};

constexpr std::int64_t kQueueKilobytes = 32 << 10;

/// The whole number that one of librdkafka's properties starts with, or 0.
std::int64_t number_in(const kafka::Properties& properties, const std::string& name) {
  std::int64_t number = 0;
  if (const auto found = properties.find(name); found != properties.end())
    std::from_chars(found->second.data(), found->second.data() + found->second.size(), number);
  return number;
}

class Producer final : public Operator {
 public:
  Producer(OperatorContext& context, std::shared_ptr<KafkaClient> client, kafka::SinkOptions options)
      : context_(context),
        options_(std::move(options)),
        longest_silence_(kUsualDelivery + Duration(std::max(number_in(options_.properties, "linger.ms"),
                                                            number_in(options_.properties, "queue.buffering.max.ms")))),
        client_(std::move(client)),
        topic_(rd_kafka_topic_new(client_->get(), options_.topic.c_str(), nullptr)) {
    client_->require(topic_ ? RD_KAFKA_RESP_ERR_NO_ERROR : rd_kafka_last_error(), "use the topic of");
    client_->log_to(context.logger());
  }

  void process(Batch& batch) override {
    for (Outgoing& message : batch.records<Outgoing>()) {
      while (!try_produce(message))
        wait_a_little([this] { rd_kafka_poll(client_->get(), milliseconds_of(kPollInterval)); });
    }
    on_wake();
  }

  void on_wake() override {
    rd_kafka_poll(client_->get(), 0);
    check();
    if (undelivered()) context_.wake_at(Clock::now() + kPollInterval);
  }

  void flush() override {
    while (undelivered()) wait_a_little([this] { rd_kafka_flush(client_->get(), milliseconds_of(kPollInterval)); });
  }

  void close() override {
    rd_kafka_purge(client_->get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
  }

 private:
  bool undelivered() const { return rd_kafka_outq_len(client_->get()) > 0; }

  template <class Wait>
  void wait_a_little(Wait wait) {
    context_.cursor().check_running();
    context_.before_blocking();
    wait();
    check();
  }

  /// Throws Error if a message is lost, and reports trouble while messages wait in vain.
  void check() {
    client_->check();
    const bool is_waiting = undelivered();
    const bool has_moved = std::exchange(acknowledged_, client_->acknowledged()) != client_->acknowledged();
    if (!std::exchange(was_waiting_, is_waiting) || has_moved) waiting_since_ = Clock::now();
    if (is_waiting && Clock::now() - waiting_since_ > longest_silence_) {
      context_.trouble().report(client_->has_lost_all_brokers()
                                    ? fmt::format("no broker of {} can be reached", options_.servers)
                                    : fmt::format("Kafka at {} does not acknowledge the messages for topic {}",
                                                  options_.servers, options_.topic));
      is_in_trouble_ = true;
    } else if (std::exchange(is_in_trouble_, false)) {
      context_.trouble().clear();
    }
  }

  /// Returns false if the producer's queue is full.
  bool try_produce(Outgoing& message) {
    Held<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(
        message.headers.empty() ? nullptr : rd_kafka_headers_new(message.headers.size()));
    for (const auto& [name, value] : message.headers) {
      rd_kafka_header_add(headers.get(), name.data(), std::ssize(name), value ? value->data() : nullptr,
                          value ? std::ssize(*value) : 0);
    }
    const auto data = [](std::optional<std::string>& bytes) -> void* { return bytes ? bytes->data() : nullptr; };
    const auto size = [](const std::optional<std::string>& bytes) { return bytes ? bytes->size() : 0; };
    const std::int64_t time = message.timestamp ? message.timestamp->time_since_epoch().count() : 0;  // 0 is now.
    const rd_kafka_resp_err_t error = rd_kafka_producev(
        client_->get(), RD_KAFKA_VTYPE_RKT, topic_.get(), RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,
        RD_KAFKA_VTYPE_KEY, data(message.key), size(message.key), RD_KAFKA_VTYPE_VALUE, data(message.value),
        size(message.value), RD_KAFKA_VTYPE_TIMESTAMP, time, RD_KAFKA_VTYPE_HEADERS, headers.get(), RD_KAFKA_VTYPE_END);
    if (error == RD_KAFKA_RESP_ERR__QUEUE_FULL && undelivered()) return false;
    if (error != kNoKafkaError) throw_refused(error, size(message.value));
    static_cast<void>(headers.release());  // NOLINT(bugprone-unused-return-value): the message owns them now
    return true;
  }

  void throw_refused(KafkaError error, std::size_t bytes) const {
    client_->check();
    if (error == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
      throw Error(
          "a message of {} bytes for topic {} is larger than the producer's queue. Raise the property "
          "queue.buffering.max.kbytes.",
          bytes, options_.topic);
    }
    client_->require(error, fmt::format("send a message of {} bytes to topic {} of", bytes, options_.topic));
  }

  OperatorContext& context_;
  kafka::SinkOptions options_;
  Duration longest_silence_;
  std::shared_ptr<KafkaClient> client_;
  TopicHandle topic_;
  std::uint64_t acknowledged_ = 0;
  bool was_waiting_ = false;
  Clock::time_point waiting_since_;
  bool is_in_trouble_ = false;
};

std::shared_ptr<KafkaClient> connect(const kafka::SinkOptions& options) {
  const std::int64_t largest_kilobytes = number_in(options.properties, "message.max.bytes") / 1024 + 1;
  const kafka::Properties defaults{
      {"enable.idempotence", "true"},
      {"partitioner", "murmur2_random"},  // As the Java client places keys.
      {"message.timeout.ms", "30000"},
      {"allow.auto.create.topics", "false"},
      {"queue.buffering.max.kbytes", std::to_string(std::max(kQueueKilobytes, largest_kilobytes))}};
  auto client = std::make_shared<KafkaClient>(RD_KAFKA_PRODUCER, options.servers, defaults, options.properties);
  client->require_topics({options.topic}, "write", options.timeout);
  return client;
}

}  // namespace

Node kafka_producer_node(const kafka::SinkOptions& options) {
  if (options.servers.empty() || options.topic.empty()) throw Error("a Kafka sink needs servers and a topic.");
  const auto client = std::make_shared<std::shared_ptr<KafkaClient>>();
  return {.kind = "producer",
          .make_operator = OperatorFactory([client, options](OperatorContext& context) {
            return std::make_unique<Producer>(context, *client, options);
          }),
          .prepare = [client, options](bool /*has_saved_state*/) { *client = connect(options); },
          .starts_stage = true};
}

}  // namespace millrace::detail
