#pragma once

#include <millrace/operators/formats/csv/options.hpp>
#include <millrace/operators/formats/layout.hpp>
#include <millrace/operators/formats/padded_text.hpp>
#include <millrace/operators/formats/shape.hpp>

#include <memory>

namespace millrace::detail {

/// Values that lie at equal distances, such as one field of an array of records.
struct Targets {
  void* operator[](std::size_t index) const { return static_cast<char*>(first) + index * stride; }

  void* first;
  std::size_t stride = 0;
};

/// Parses CSV rows into records. Threads: one at a time; a copy has its own buffers.
class CsvReader {
 public:
  /// Throws Error if the options make no sense.
  explicit CsvReader(CsvOptions options);
  CsvReader(const CsvReader& other) : CsvReader(other.options_) {}
  CsvReader& operator=(const CsvReader&) = delete;
  ~CsvReader();

  HeaderReader header_reader(const Shape& shape) const;

  /// Sets every field of a record. Throws MalformedRecord, naming the column. Cells are matched with fields as in the
  /// last block that was split, or else by position.
  void read(std::string_view row, const Shape& shape, void* record);

  /// The rows that are not blank. header_reader() has made `layout`.
  std::span<const std::string_view> split_block(PaddedText block, const std::shared_ptr<const Layout>& layout);

  /// Reads `count` rows of the last block that was split, as read() would. It stops before a malformed one, or throws
  /// if that is the first, and returns how many it has read.
  std::size_t read_rows(std::size_t first, std::size_t count, const Shape& shape, Targets records);

 private:
  class Parser;

  CsvOptions options_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace millrace::detail
