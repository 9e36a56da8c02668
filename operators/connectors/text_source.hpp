#pragma once

#include <millrace/engine/graph/graph.hpp>
#include <millrace/engine/runtime/operator.hpp>
#include <millrace/operators/basic/function.hpp>
#include <millrace/operators/connectors/block_reader.hpp>
#include <millrace/operators/connectors/remote_blocks.hpp>
#include <millrace/operators/formats/parses_over.hpp>
#include <millrace/operators/formats/positions.hpp>

namespace millrace::detail {

/// A subtask of a source of text. It takes a block for each turn, and splits that into records.
class TextSourceBase : public Source {
 public:
  TextSourceBase(OperatorContext& context, std::shared_ptr<BlockReader> reader)
      : context_(context), reader_(std::move(reader)) {}

  void open() final;
  Taken take(Row records) final;
  void export_turn(Encoder& out, std::size_t borrower) final;
  void import_turn(Decoder& in) final { borrower_.borrow(in, reader_->rules(), block_); }
  bool endless() final { return reader_->endless(); }
  bool wind_down() final { return reader_->wind_down(context_); }
  bool is_pipe() final { return reader_->is_pipe(); }
  std::string_view bytes(Row row) const final { return records_[row]; }
  std::optional<std::string> locate(Row row) const final;
  std::optional<std::string_view> why_no_replay() final;
  void save_position(Snapshot& snapshot) final;
  void restore(const Restored& restored) final;

 protected:
  /// The block's records, without their line ends. The first call for each block has `split()` find them.
  template <class Split>
  std::span<const std::string_view> records(Split split) {
    if (context_.cursor().first > 0) return records_;
    begin_block();
    records_ = split();
    check_sizes();
    return records_;
  }

  /// The line number at which a record of the block starts. It is quick if records are asked for in order.
  std::uint64_t line_of(std::string_view record) const;

  OperatorContext& context_;
  TextBlock block_;
  LineSplitter splitter_;

 private:
  void begin_block();
  void check_sizes() const;

  bool can_replay_ = true;
  mutable const char* counted_to_ = nullptr;
  mutable std::uint64_t counted_line_ = 0;
  std::shared_ptr<BlockReader> reader_;
  std::span<const std::string_view> records_;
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
    const std::span<const std::string_view> texts = records([this] { return split(); });
    Outlet& out = context_.outlet();
    const auto rows = static_cast<Row>(texts.size());
    const auto make = [&](auto row) -> Record {
      if constexpr (kIsInstance<Format, WithPosition>) {
        return {block_.part->name, line_of(texts[row]), parse(row, texts[row])};
      } else {
        return format_.parse(texts[row]);
      }
    };
    if constexpr (ParsesRows<Format>) {
      out.emit_in_bulk<Record>(rows, Refillable<Record>,
                               [this](Row row, std::span<Record> records) { return format_.read_rows(row, records); });
    } else if constexpr (ParsesOver<Format, Record>) {
      out.emit_each<Record>(rows, make,
                            [&](std::size_t row, Record& retired) { format_.parse_over(texts[row], retired); });
    } else {
      out.emit_each<Record>(rows, make);
    }
  }

 private:
  using Record = Format::Record;

  std::span<const std::string_view> split() {
    if constexpr (SplitsBlocks<Format>) {
      return format_.split_block(block_.text, block_.part->layout);
    } else {
      return splitter_.split(block_.text, requires { Format::kSkipsBlankLines; });
    }
  }

  auto parse(std::size_t row, std::string_view text) {
    using Plain = WithoutPosition<Format>::Type;
    if constexpr (ParsesRows<Plain>) {
      typename Plain::Record record{};
      format_.read_rows(row, {&record, 1});
      return record;
    } else {
      return format_.parse(text);
    }
  }

  Format format_;
};

template <class Format>
TextRules text_rules(const Format& format, const ReadOptions& options) {
  HeaderReader read_header;
  std::unique_ptr<TextFilter> (*make_framer)() = nullptr;
  if constexpr (requires { format.header_reader(); }) read_header = format.header_reader();
  if constexpr (requires { Format::framer; }) make_framer = Format::framer;
  return {options, std::move(read_header), make_framer};
}

Node text_source_node(const char* kind, const OperatorFactory& make, const std::shared_ptr<BlockReader>& reader);

}  // namespace millrace::detail
