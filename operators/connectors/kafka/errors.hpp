#pragma once

// What Kafka's error codes mean for a job.

#include <librdkafka/rdkafka.h>

#include <string_view>

namespace millrace::detail {

using KafkaError = rd_kafka_resp_err_t;

inline constexpr KafkaError kNoKafkaError = RD_KAFKA_RESP_ERR_NO_ERROR;

inline constexpr std::string_view kHowToReadANewTopic =
    "To read it from its start, run the job with the option start = earliest, and with --discard-state for this source "
    "if it takes checkpoints.";

/// Whether the request met no broker that answered it.
bool is_unanswered(KafkaError error);

/// Whether a broker does not know the topic or the partition.
bool is_missing_topic(KafkaError error);

/// Whether the same request may succeed later, as while brokers restart or elect a leader.
bool is_retriable(KafkaError error);

/// A sentence or two that tell the user what to do about it.
std::string_view remedy_for(KafkaError error);

}  // namespace millrace::detail
