#pragma once

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/basic/function.hpp>
#include <millrace/operators/connectors/kafka/options.hpp>

namespace millrace::detail {

/// Gives everything but the value of the message in a row.
using MetadataOf = std::function<kafka::Message<Bytes>(Row)>;

/// Parses the values of one turn's messages, and emits the records. A tombstone's value has no data. Each subtask has
/// its own copy.
using EmitMessages = std::function<void(std::span<const std::string_view> values, const MetadataOf&, Outlet&)>;

[[noreturn]] void throw_tombstone();

template <class Format>
struct ParseMessages {
  using Record = Format::Record;
  static constexpr bool kWithMetadata = kIsInstance<Format, kafka::WithMetadata>;

  void operator()(std::span<const std::string_view> values, [[maybe_unused]] const MetadataOf& metadata_of,
                  Outlet& out) {
    out.emit_each<Record>(static_cast<Row>(values.size()), [&](std::size_t row) -> Record {
      const std::string_view value = values[row];
      if constexpr (kWithMetadata) {
        kafka::Message<Bytes> known = metadata_of(static_cast<Row>(row));
        Record message{std::move(known.topic), known.partition,      known.offset,
                       known.timestamp,        std::move(known.key), std::move(known.headers)};
        if (value.data() != nullptr) message.value.emplace(format.parse(value));
        return message;
      } else {
        if (value.data() == nullptr) throw_tombstone();
        return format.parse(value);
      }
    });
  }

  Format format;
};

/// If `keeps_tombstones`, the option skip_tombstones has no effect.
Node kafka_source_node(kafka::SourceOptions options, EmitMessages emit, bool keeps_tombstones);

}  // namespace millrace::detail
