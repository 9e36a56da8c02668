#pragma once

#include <millrace/operators/formats/json_framing.hpp>
#include <millrace/operators/formats/json_reader.hpp>
#include <millrace/operators/formats/json_writer.hpp>
#include <millrace/operators/formats/layout.hpp>
#include <millrace/operators/formats/parses_over.hpp>

namespace millrace {

/// How JSON is read.
struct JsonOptions {
  TimeOptions time{};
};

/// The JSON lines format, and a function from one JSON text to a `T`.
///
/// Fields are matched by name, and unknown ones are ignored. Only a std::optional, a vector or a map may be missing or
/// null.
template <class T>
class Json {
 public:
  using Record = T;
  using Exactly = Json;
  static constexpr bool kSkipsBlankLines = true;

  /// Each subtask works on its own copy, and reuses its buffers.
  explicit Json(const JsonOptions& options = {}) : reader_(options.time) {}

  /// Throws MalformedRecord.
  T parse(std::string_view text) {
    T record{};
    reader_.read(text, detail::kShape<T>, &record);
    return record;
  }

  /// Calls parse(), so that the format can be given to map().
  T operator()(std::string_view text) { return parse(text); }

  /// Like `record = parse(text)`, and it reuses the memory that the record owns.
  void parse_over(std::string_view text, T& record)
    requires detail::Refillable<T>
  {
    reader_.read(text, detail::kShape<T>, &record, kReset);
  }

  /// Appends the record as one line, with no line end. Throws Error on text that is not UTF-8.
  static void write(const T& record, std::string& out) { detail::append_json(out, record); }

  /// For Millrace's own sources.
  static detail::HeaderReader header_reader() { return detail::json_lines_check(detail::kShape<T>); }
  std::span<const std::string_view> split_block(detail::PaddedText block,
                                                const std::shared_ptr<const detail::Layout>& /*layout*/) {
    return reader_.split_lines(block);
  }
  std::size_t read_rows(std::size_t first, std::span<T> records) {
    reader_.read_row(first, detail::kShape<T>, records.data(), kReset);
    return 1;
  }

 protected:
  detail::JsonReader reader_;

 private:
  /// Null unless the record is Refillable, as only such a record is parsed into a second time.
  static constexpr detail::JsonReader::Reset kReset = []() -> detail::JsonReader::Reset {
    if constexpr (detail::Refillable<T>) return [](void* used) { *static_cast<T*>(used) = T{}; };
    return nullptr;
  }();
};

/// For reading JSON that is not laid out a record to a line: an array of records, or records that follow one another,
/// indented or not. Only one record need fit in memory.
template <class T>
class JsonValues : public Json<T> {
 public:
  using Exactly = JsonValues;
  using Json<T>::Json;

  /// For Millrace's own sources.
  static detail::HeaderReader header_reader() { return nullptr; }
  static std::unique_ptr<detail::TextFilter> framer() { return detail::json_framer(detail::kShape<T>); }
  std::span<const std::string_view> split_block(detail::PaddedText block,
                                                const std::shared_ptr<const detail::Layout>& /*layout*/) {
    return this->reader_.split_framed(block);
  }
};

/// For map(): parses each string as read_json_lines<T>() parses each line.
template <class T>
Json<T> from_json(const JsonOptions& options = {}) {
  return Json<T>(options);
}

}  // namespace millrace
