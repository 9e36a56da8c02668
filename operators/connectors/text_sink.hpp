#pragma once

// A text sink is two operators: records become text in parallel, and one writer puts the text out in order.

#include <millrace/operators/basic/function.hpp>
#include <millrace/operators/connectors/bytes.hpp>
#include <millrace/operators/connectors/files/file_output.hpp>
#include <millrace/operators/connectors/files/rolling_writer.hpp>

#include <string>

namespace millrace::detail {

inline constexpr std::size_t kChunkBytes = 64 << 10;

/// Turns records into chunks of whole lines. A chunk is over `chunk_bytes` only if it is one line.
template <class T, class Format>
class Encode final : public FunctionOperator<Format> {
 public:
  template <class Make>
  Encode(OperatorContext& context, const Make& make, bool numbered, std::size_t chunk_bytes)
      : FunctionOperator<Format>(context, make), chunk_bytes_(chunk_bytes) {
    if (numbered && context.parallelism() > 1) prefix_ = std::to_string(context.subtask_index() + 1) + "> ";
  }

  void process(Batch& batch) override {
    const T* const records = batch.storage<T>();
    this->context_.cursor().for_each(batch.size(), [&](std::size_t row) {
      const std::size_t before = text_.size();
      if (!prefix_.empty()) text_ += prefix_;
      this->function_.write(records[row], text_);
      text_ += '\n';
      if (text_.size() > chunk_bytes_) send(before);
    });
    send(text_.size());
  }

 private:
  /// Emits a copy of the first `bytes` of the text. Copying gives the chunk its exact size, and keeps the buffer for
  /// reuse.
  void send(std::size_t bytes) {
    if (bytes > 0) this->context_.outlet().template emit<std::string>(text_.data(), bytes);
    text_.erase(0, bytes);
  }

  std::size_t chunk_bytes_;
  std::string prefix_;
  std::string text_;
};

/// The node that writes chunks to `output`, and publishes it when the job succeeds.
Node writer_node(std::unique_ptr<ByteOutput> output, std::string header);

template <class Connector>
concept OutputConnector =
    std::convertible_to<Connector, Path> || std::same_as<Connector, RollingFiles> ||
    std::derived_from<Connector, ByteOutput> || requires(const Connector& connector) { connector.make_output(); };

template <OutputConnector Connector>
Node writer_for(Connector connector, std::string header) {  // NOLINT(*-value-param): one branch moves it
  if constexpr (std::convertible_to<Connector, Path>) {
    return file_writer_node(connector, std::move(header));
  } else if constexpr (std::same_as<Connector, RollingFiles>) {
    return rolling_writer_node(connector, std::move(header));
  } else if constexpr (std::derived_from<Connector, ByteOutput>) {
    Node node = writer_node(std::make_unique<Connector>(std::move(connector)), std::move(header));
    node.sink.pays_per_batch = true;
    return node;
  } else {
    return writer_node(connector.make_output(), std::move(header));
  }
}

/// Files are cut between chunks, so those must be small beside a file.
template <class Connector>
std::size_t chunk_bytes_for(const Connector& connector) {
  if constexpr (std::same_as<Connector, RollingFiles>)
    return std::min<std::size_t>(connector.max_bytes / 32, kChunkBytes);
  return kChunkBytes;
}

}  // namespace millrace::detail
