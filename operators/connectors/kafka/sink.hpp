#pragma once

// A Kafka sink is two operators: records become messages in parallel, and one producer sends them in order.

#include <millrace/engine/base/text.hpp>
#include <millrace/operators/basic/function.hpp>
#include <millrace/operators/connectors/kafka/options.hpp>

namespace millrace::detail {

struct Outgoing {
  std::optional<std::string> key;
  std::optional<std::string> value;
  std::vector<kafka::Header> headers{};
  std::optional<Timestamp> timestamp{};
};

struct NoKey {};

template <class Format, class KeyOf>
struct ToOutgoing {
  template <class T>
  Outgoing operator()(const T& record) {
    return {key(record), value(record)};
  }

  template <class T>
  Outgoing operator()(const kafka::Message<T>& message) {
    return {std::same_as<KeyOf, NoKey> ? std::optional<std::string>(message.key) : key(message),
            message.value ? std::optional(value(*message.value)) : std::nullopt, message.headers, message.timestamp};
  }

  template <class T>
  std::optional<std::string> key(const T& record) {
    if constexpr (std::same_as<KeyOf, NoKey>) {
      return std::nullopt;
    } else {
      return to_text(std::invoke(key_of, record));
    }
  }

  template <class T>
  std::string value(const T& record) {
    buffer.clear();
    format.write(record, buffer);
    return buffer;
  }

  Format format;
  KeyOf key_of;
  std::string buffer{};
};

/// The node that produces Outgoing messages.
Node kafka_producer_node(const kafka::SinkOptions& options);

}  // namespace millrace::detail
