#pragma once

// The Kafka connectors. Programs include this as <millrace/kafka.hpp>, and link millrace::kafka.

#include <millrace/api/millrace.hpp>
#include <millrace/operators/connectors/kafka/mock_cluster.hpp>
#include <millrace/operators/connectors/kafka/sink.hpp>
#include <millrace/operators/connectors/kafka/source.hpp>

namespace millrace::kafka {

/// Topics to read, for Environment::read(). Each message's value is one record of the format.
///
/// Partitions are spread over the subtasks, and each is an ordered input. Delivery is at least once: an offset is
/// committed only when every sink has made that record's results safe.
class Source {
 public:
  /// Connects to nothing until the job starts.
  explicit Source(SourceOptions options) : options_(std::move(options)) {}

  /// For Environment::read(): the node that reads these topics in `format`.
  template <class Format>
  detail::Node source_node(Format format) const {
    using Parse = detail::ParseMessages<Format>;
    return detail::kafka_source_node(options_, Parse{std::move(format)}, Parse::kWithMetadata);
  }

 private:
  SourceOptions options_;
};

/// A topic to write, for DataStream::sink_to(). Delivery is at least once, and a message that cannot be delivered fails
/// the job.
///
/// `key_of` is a member pointer or a function, whose result's text becomes the message's key. A key goes to the
/// partition that the Java client would choose, and its messages stay in order.
template <class KeyOf = detail::NoKey>
class Sink {
 public:
  /// Connects to nothing until the job starts. `key_of(record)` gives each message's key.
  explicit Sink(SinkOptions options, KeyOf key_of = {}) : options_(std::move(options)), key_of_(std::move(key_of)) {}

  /// For DataStream::sink_to(): adds the operators that encode `stream` and send it.
  template <class T, class Format>
  millrace::Sink attach(const DataStream<T>& stream, Format format) const {
    using Encode = detail::ToOutgoing<Format, KeyOf>;
    const auto encode =
        detail::factory_for<detail::Map<T, detail::Outgoing, Encode>>(Encode{std::move(format), key_of_});
    return millrace::Sink(stream.untyped().write("write_kafka", encode, detail::kRecordType<detail::Outgoing>,
                                                 detail::kafka_producer_node(options_)));
  }

 private:
  SinkOptions options_;
  KeyOf key_of_;
};

}  // namespace millrace::kafka
