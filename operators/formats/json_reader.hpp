#pragma once

#include <millrace/operators/formats/shape.hpp>

#include <memory>
#include <string_view>

namespace millrace::detail {

/// Parses JSON texts, one at a time, into records of one shape. Threads: one at a time; a copy has its own buffers.
class JsonReader {
 public:
  explicit JsonReader(const Shape& shape);
  JsonReader(const JsonReader& other) : JsonReader(other.shape_) {}
  JsonReader& operator=(const JsonReader&) = delete;
  ~JsonReader();

  /// Fills a default-constructed record. Throws MalformedRecord, naming the field.
  void read(std::string_view text, void* record);

 private:
  class Parser;

  bool took_short_cut(std::string_view text, void* record);

  const Shape& shape_;
  unsigned misses_ = 0;
  std::unique_ptr<Parser> parser_;
};

}  // namespace millrace::detail
