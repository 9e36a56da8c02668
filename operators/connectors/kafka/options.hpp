#pragma once

#include <millrace/engine/base/record.hpp>
#include <millrace/engine/base/time.hpp>
#include <millrace/engine/base/utf8.hpp>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace millrace::kafka {

/// Passed to librdkafka as they are, such as `security.protocol` or `sasl.username`.
using Properties = std::map<std::string, std::string>;

/// Where a source starts when it has no checkpoint.
enum class StartFrom : std::uint8_t {
  committed,  ///< The group's offsets. For a topic where it has none, the property `auto.offset.reset`, or else
              ///< earliest.
  earliest,
  latest,
};

/// A place in one partition: that of the next message to read.
struct Offset {
  std::string topic;
  std::int32_t partition = 0;
  std::int64_t offset = 0;

  bool operator==(const Offset&) const = default;
};
MILLRACE_RECORD(Offset, topic, partition, offset)

/// What a kafka::Source reads. A wrong server, topic or offset refuses the job.
struct SourceOptions {
  std::string servers;  ///< `host:port`, or several with commas between.
  std::vector<std::string> topics;
  std::string group{};  ///< Offsets are committed for it. With none, nothing is.
  Properties properties{};
  StartFrom start = StartFrom::committed;
  std::vector<Offset> offsets{};  ///< Where particular partitions start, whatever `start` says.
  bool stop_at_end = false;       ///< End at the offsets that the partitions have when the job starts.
  bool skip_tombstones = false;   ///< Without with_metadata(), a message with no value is otherwise malformed.
  bool skip_expired = false;      ///< If the next offset has been deleted, go on from the oldest one, and do not fail.
  std::chrono::milliseconds commit_interval{1000};
  std::chrono::milliseconds discovery_interval{10'000};  ///< How often to look for new partitions.
  std::chrono::milliseconds timeout{5000};               ///< For each of a broker's answers.
  /// Without checkpoints, commit offsets even past records that are held in state. A restart then loses those.
  bool commit_past_state = false;
};

/// Where a kafka::Sink writes. The topic must exist.
struct SinkOptions {
  std::string servers;
  std::string topic;
  Properties properties{};
  std::chrono::milliseconds timeout{5000};  ///< For a broker's answer while the job starts.
};

/// One of a message's headers. Names may repeat.
struct Header {
  std::string name;
  std::optional<Bytes> value;
};
MILLRACE_RECORD(Header, name, value)

/// A message with all that Kafka knows of it. A sink uses its key, headers, value and timestamp.
template <class T>
struct Message {
  std::string topic{};
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  std::optional<Timestamp> timestamp{};
  std::optional<Bytes> key{};
  std::vector<Header> headers{};
  std::optional<T> value{};  ///< Nothing in a tombstone.

  BOOST_DESCRIBE_CLASS(Message, (), (topic, partition, offset, timestamp, key, headers, value), (), ())
  friend constexpr std::string_view millrace_record_name(const Message* /*record*/) { return "Message"; }
};

/// What with_metadata() returns.
template <class Format>
struct WithMetadata : Format {
  using Record = Message<typename Format::Record>;
};

/// For Environment::read(): each record becomes a Message.
template <class Format>
WithMetadata<Format> with_metadata(Format format) {
  return {std::move(format)};
}

}  // namespace millrace::kafka
