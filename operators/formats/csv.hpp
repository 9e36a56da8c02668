#pragma once

#include <millrace/operators/formats/csv/reader.hpp>
#include <millrace/operators/formats/csv/writer.hpp>

namespace millrace {

/// The CSV format, for a MILLRACE_RECORD, a tuple, or a map from column names to values.
///
/// Columns are matched with fields by header, in any order or letter case, and extra ones are ignored. A tuple, and any
/// input with no header, goes by position.
template <class T>
class Csv {
  static_assert(detail::Record<T> || detail::Tuple<T> || detail::TextMap<T>, MILLRACE_UNSUPPORTED_FIELD);

 public:
  using Record = T;
  using Exactly = Csv;
  static constexpr bool kSkipsBlankLines = true;

  /// Each subtask works on its own copy.
  explicit Csv(const CsvOptions& options = {}) : reader_(options), writer_(options) {}

  /// Throws MalformedRecord.
  T parse(std::string_view row) {
    T record{};
    reader_.read(row, detail::kShape<T>, &record);
    return record;
  }

  /// write() appends a record's row, with no line end. header() is what goes before the first.
  void write(const T& record, std::string& out) const { writer_.write(record, out); }
  std::string header() const { return writer_.header<T>(); }

  /// For Millrace's own sources.
  detail::HeaderReader header_reader() const { return reader_.header_reader(detail::kShape<T>); }
  std::span<const std::string_view> split_block(detail::PaddedText block,
                                                const std::shared_ptr<const detail::Layout>& layout) {
    return reader_.split_block(block, layout);
  }
  std::size_t read_rows(std::size_t first, std::span<T> records) {
    return reader_.read_rows(first, records.size(), detail::kShape<T>, {records.data(), sizeof(T)});
  }

 private:
  detail::CsvReader reader_;
  detail::CsvWriter writer_;
};

}  // namespace millrace
