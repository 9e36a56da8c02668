#pragma once

#include <millrace/engine/graph/graph.hpp>
#include <millrace/engine/runtime/operator.hpp>
#include <millrace/operators/connectors/block_loans.hpp>
#include <millrace/operators/formats/parses_over.hpp>
#include <millrace/operators/formats/positions.hpp>
#include <millrace/operators/function.hpp>

#include <vector>

namespace millrace {

/// The default of ReadOptions::max_record_bytes.
inline constexpr std::size_t kMaxRecordBytes = 64 << 20;

/// The limits of a source of text.
struct ReadOptions {
  /// A longer record stops the job, before it can exhaust memory.
  std::size_t max_record_bytes = kMaxRecordBytes;
};

namespace detail {

/// A subtask of a source of text. It takes a block for each turn, and splits that into records.
class TextSourceBase : public Source {
 public:
  TextSourceBase(OperatorContext& context, std::shared_ptr<BlockReader> reader)
      : context_(context), reader_(std::move(reader)) {}

  void open() final;
  Taken take(Row records) final;
  void lend(Encoder& out, std::size_t borrower) final { lender_.lend(block_, borrower, out); }
  void borrow(Decoder& in) final { borrower_.borrow(in, *reader_, block_); }
  bool endless() final { return reader_->input().endless(); }
  std::string_view bytes(Row row) const final { return records_[row]; }
  std::optional<std::string> locate(Row row) const final;
  std::optional<std::string_view> why_no_replay() final;
  void save_position(Snapshot& snapshot) final;
  void restore(const Restored& restored) final;

 protected:
  /// The block's records, without their line ends.
  std::span<const std::string_view> split(bool skip_blank_lines);

  /// Quick if records are asked for in order.
  std::uint64_t line_of(std::string_view record) const;

  OperatorContext& context_;
  TextBlock block_;

 private:
  mutable const char* counted_to_ = nullptr;
  mutable std::uint64_t counted_line_ = 0;
  std::shared_ptr<BlockReader> reader_;
  std::vector<std::string_view> records_;
  BlockLender lender_;
  BlockBorrower borrower_;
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
    if constexpr (requires { format_.use_layout(block_.part->layout); }) format_.use_layout(block_.part->layout);
    const auto make = [&](std::size_t row) -> Record {
      if constexpr (kIsInstance<Format, WithPosition>) {
        return {block_.part->name, line_of(texts[row]), format_.parse(texts[row])};
      } else {
        return format_.parse(texts[row]);
      }
    };
    const auto rows = static_cast<Row>(texts.size());
    if constexpr (ParsesOver<Format, Record>) {
      context_.outlet().template emit_each<Record>(
          rows, make, [&](std::size_t row, Record& retired) { format_.parse_over(texts[row], retired); });
    } else {
      context_.outlet().template emit_each<Record>(rows, make);
    }
  }

 private:
  using Record = typename Format::Record;

  Format format_;
};

Node text_source_node(const char* kind, const OperatorFactory& make, const std::shared_ptr<BlockReader>& reader);

}  // namespace detail
}  // namespace millrace
