#pragma once

#include <millrace/operators/formats/padded_text.hpp>
#include <millrace/operators/formats/shape.hpp>
#include <millrace/operators/formats/time_options.hpp>

#include <memory>
#include <string_view>

namespace millrace::detail {

/// Parses JSON texts into records. Threads: one at a time; a copy has its own buffers.
class JsonReader {
 public:
  /// Makes a record as it is when default-constructed.
  using Reset = void (*)(void* record);

  explicit JsonReader(TimeOptions time);
  JsonReader(const JsonReader& other) : JsonReader(other.time_) {}
  JsonReader& operator=(const JsonReader&) = delete;
  ~JsonReader();

  /// Fills a default-constructed record. Throws MalformedRecord, naming the field. One that has been used will do if
  /// there is a way to `reset` it, which is called unless every field is set anyway.
  void read(std::string_view text, const Shape& shape, void* record, Reset reset = nullptr);

  /// The lines that are not blank, or the records that json_framer() has marked. read_row() reads them, in order, as
  /// read() would.
  std::span<const std::string_view> split_lines(PaddedText block);
  std::span<const std::string_view> split_framed(PaddedText block);
  void read_row(std::size_t row, const Shape& shape, void* record, Reset reset = nullptr);

 private:
  class Parser;

  TimeOptions time_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace millrace::detail
