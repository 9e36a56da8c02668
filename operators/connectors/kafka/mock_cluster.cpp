#include <millrace/operators/connectors/kafka/mock_cluster.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/connectors/kafka/client.hpp>

#include <librdkafka/rdkafka_mock.h>

namespace millrace::kafka {
namespace {

constexpr std::int32_t kBroker = 1;

}  // namespace

struct MockCluster::Handles {
  detail::KafkaClient host{RD_KAFKA_PRODUCER, "", {}, {}};
  detail::Held<rd_kafka_mock_cluster_t, rd_kafka_mock_cluster_destroy> cluster{
      rd_kafka_mock_cluster_new(host.get(), 1)};
};

MockCluster::MockCluster() : handles_(std::make_unique<Handles>()) {
  if (!handles_->cluster) throw Error("cannot start a mock Kafka cluster. Check that loopback networking works.");
}

MockCluster::~MockCluster() = default;

std::string MockCluster::servers() const { return rd_kafka_mock_cluster_bootstraps(handles_->cluster.get()); }

void MockCluster::create_topic(const std::string& name, int partitions) {
  handles_->host.require(rd_kafka_mock_topic_create(handles_->cluster.get(), name.c_str(), partitions, 1),
                         "create a topic in");
}

void MockCluster::set_up(bool up) {
  (up ? rd_kafka_mock_broker_set_up : rd_kafka_mock_broker_set_down)(handles_->cluster.get(), kBroker);
}

void MockCluster::set_delay(std::chrono::milliseconds delay) {
  rd_kafka_mock_broker_set_rtt(handles_->cluster.get(), kBroker, detail::milliseconds_of(delay));
}

void MockCluster::reject_next_batch() { fail_next(Request::produce, RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED); }

void MockCluster::fail_next(Request request, int error_code) {
  const auto error = static_cast<detail::KafkaError>(error_code);
  rd_kafka_mock_push_request_errors_array(handles_->cluster.get(), static_cast<std::int16_t>(request), 1, &error);
}

void MockCluster::set_topic_error(const std::string& name, int error_code) {
  rd_kafka_mock_topic_set_error(handles_->cluster.get(), name.c_str(), static_cast<detail::KafkaError>(error_code));
}

}  // namespace millrace::kafka
