#pragma once

#include <millrace/operators/formats/json_reader.hpp>

namespace millrace {

/// The JSON lines format, and a function from one JSON text to a `T`.
///
/// Fields are matched by name, and unknown ones are ignored. Only a std::optional may be missing or null.
template <class T>
class Json {
 public:
  using Record = T;
  static constexpr bool kSkipsBlankLines = true;

  /// Throws MalformedRecord.
  T parse(std::string_view text) {
    T record{};
    reader_.read(text, &record);
    return record;
  }

  T operator()(std::string_view text) { return parse(text); }

 private:
  detail::JsonReader reader_{detail::kShape<T>};
};

/// For map(): parses each string as read_json_lines<T>() parses each line.
template <class T>
Json<T> from_json() {
  return {};
}

}  // namespace millrace
