#pragma once

#include <millrace/operators/formats/csv/options.hpp>
#include <millrace/operators/formats/layout.hpp>
#include <millrace/operators/formats/shape.hpp>

#include <memory>

namespace millrace::detail {

/// Parses CSV rows into records. Threads: one at a time; a copy has its own buffers.
class CsvReader {
 public:
  /// Throws Error if the options make no sense.
  explicit CsvReader(CsvOptions options);
  CsvReader(const CsvReader& other) : CsvReader(other.options_) {}
  CsvReader& operator=(const CsvReader&) = delete;
  ~CsvReader();

  HeaderReader header_reader(const Shape& shape) const;

  /// Takes a layout that header_reader() made. Without one, cells are matched with fields by position.
  void use_layout(std::shared_ptr<const Layout> layout);

  /// Fills a default-constructed record. Throws MalformedRecord, naming the column.
  void read(std::string_view row, const Shape& shape, void* record);

 private:
  class Parser;

  CsvOptions options_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace millrace::detail
