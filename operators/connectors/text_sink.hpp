#pragma once

// A text sink is two operators: records become text in parallel, and one writer puts the text out in order.

#include <millrace/operators/connectors/bytes.hpp>
#include <millrace/operators/function.hpp>

#include <string>

namespace millrace::detail {

/// Turns records into chunks of whole lines.
template <class T, class Format>
class Encode final : public FunctionOperator<Format> {
 public:
  template <class Make>
  Encode(OperatorContext& context, const Make& make, bool numbered) : FunctionOperator<Format>(context, make) {
    if (numbered && context.parallelism() > 1) prefix_ = std::to_string(context.subtask_index() + 1) + "> ";
  }

  void process(Batch& batch) override {
    const T* const records = batch.storage<T>();
    this->context_.cursor().for_each(batch.size(), [&](Row row) {
      if (!prefix_.empty()) text_ += prefix_;
      this->function_.write(records[row], text_);
      text_ += '\n';
      if (text_.size() >= kChunkBytes) send();
    });
    if (!text_.empty()) send();
  }

 private:
  static constexpr std::size_t kChunkBytes = 64 << 10;

  /// A copy is of the exact size, and leaves the buffer warm for the next chunk.
  void send() {
    this->context_.outlet().template emit<std::string>(text_);
    text_.clear();
  }

  std::string prefix_;
  std::string text_;
};

/// The node that writes chunks to `output`, and publishes it when the job succeeds.
Node writer_node(std::unique_ptr<ByteOutput> output);

}  // namespace millrace::detail
