#pragma once

#include <millrace/operators/formats/json_tokens.hpp>
#include <millrace/operators/formats/shape.hpp>
#include <millrace/operators/formats/time_parser.hpp>

#include <string>

namespace millrace::detail {

/// Fills a record from JSON in one pass. Values that the record lacks are checked, but not built.
///
/// Threads: one at a time.
class JsonScanner {
 public:
  explicit JsonScanner(const TimeOptions& time) : times_(time) {}

  /// Takes all of `tokens`. Returns whether it has set every field: one that is absent is left as it was.
  /// Throws MalformedRecord, which names the field. If the text is not JSON, require_json() explains that better.
  bool scan(JsonTokens& tokens, const Shape& shape, void* target);

 private:
  void value(JsonTokens& tokens, const Shape& declared, void* target);
  void nested(JsonTokens& outer, const Shape& shape, void* target);
  void record(JsonTokens& tokens, const Shape& shape, void* record);
  void field(JsonTokens& tokens, const Shape::Field& field, void* record);
  void find_unseen_field(JsonTokens object, const Shape& shape, const Shape::Field& wanted, void* record);
  void list(JsonTokens& tokens, const Shape& shape, void* list);
  void tuple(JsonTokens& tokens, const Shape& shape, void* tuple);
  void map(JsonTokens& tokens, const Shape& shape, void* map);
  bool usual_scalar(JsonTokens& tokens, const Shape& shape, void* target);
  void other_value(JsonTokens& tokens, const Shape& shape, void* target);
  void any_scalar(std::string_view json, const Shape& shape, void* target);
  std::string_view name(JsonTokens& tokens);
  std::string_view unescaped(std::string_view spelt);

  template <class Step>
  void child(JsonTokens& tokens, const Shape& shape, void* target, Step step);

  TimeParser times_;
  std::string buffer_;  // Holds one unescaped string at a time.
  std::string path_;    // To the value that is wrong. It is filled in as the exception rises.
  int depth_ = 0;
  bool has_absent_fields_ = false;
};

}  // namespace millrace::detail
