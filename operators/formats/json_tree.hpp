#pragma once

#include <millrace/operators/formats/shape.hpp>
#include <millrace/operators/formats/time_parser.hpp>

#include <memory>
#include <string_view>

namespace millrace::detail {

/// The full JSON parser. It has simdjson build a tree, and copies that into a record. It has the last word on what is
/// malformed, and why. Threads: one at a time.
class JsonTree {
 public:
  explicit JsonTree(TimeParser& times);
  ~JsonTree();

  /// kVectorSlack bytes after the text must be readable. Throws MalformedRecord, naming the field.
  void read(std::string_view text, const Shape& shape, void* target);

 private:
  struct Parser;

  TimeParser& times_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace millrace::detail
