#pragma once

#include <millrace/engine/runtime/operator.hpp>
#include <millrace/operators/connectors/block_reader.hpp>

#include <vector>

namespace millrace {

struct ReadOptions {
  /// A longer record stops the job, before it can exhaust memory.
  std::size_t max_record_bytes = 64 << 20;
};

namespace detail {

/// A subtask of a source of text. It takes a block for each turn, and splits that into records.
class TextSourceBase : public Source {
 public:
  TextSourceBase(OperatorContext& context, std::shared_ptr<BlockReader> reader)
      : context_(context), reader_(std::move(reader)) {}

  Taken take(Row records) final;
  bool endless() const final { return reader_->input().endless(); }
  std::optional<std::string> locate(Row row) const final;

 protected:
  /// The block's records, without their line ends.
  std::span<const std::string_view> split(bool skip_blank_lines);

  OperatorContext& context_;
  Block block_;

 private:
  std::uint64_t line_of(std::string_view record) const;

  std::shared_ptr<BlockReader> reader_;
  std::vector<std::string_view> records_;
};

template <class Format>
class TextSource final : public TextSourceBase {
 public:
  using Function = Format;

  template <class Make>
  TextSource(OperatorContext& context, const Make& make, std::shared_ptr<BlockReader> reader)
      : TextSourceBase(context, std::move(reader)), format_(make()) {}

  void emit() override {
    const std::span<const std::string_view> texts = split(requires { Format::kSkipsBlankLines; });
    context_.outlet().template emit_each<typename Format::Record>(static_cast<Row>(texts.size()),
                                                                  [&](Row row) { return format_.parse(texts[row]); });
  }

 private:
  Format format_;
};

}  // namespace detail
}  // namespace millrace
