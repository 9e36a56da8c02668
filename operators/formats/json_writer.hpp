#pragma once

#include <millrace/operators/formats/shape.hpp>

#include <cmath>

namespace millrace::detail {

/// Throws MalformedRecord if `text` is not UTF-8.
void append_json_string(std::string& out, std::string_view text);

/// Appends JSON text, with its line ends turned into spaces. An empty text is `null`. Throws MalformedRecord if it is
/// anything else but one JSON value.
void append_raw_json(std::string& out, std::string_view text);

[[noreturn]] void throw_not_utf8(std::string_view text);

template <class T>
void append_json(std::string& out, const T& value);

/// Appends a number, an enum or a time. It ignores any formatter that the user gave the type, whose text could not be
/// read back.
template <class T>
void append_scalar(std::string& out, const T& value) {
  if constexpr (std::is_enum_v<T>) {
    append_enum(out, value);
  } else if constexpr (std::same_as<T, char>) {
    append_text(out, int{value});
  } else {
    static_assert(std::is_arithmetic_v<T> || TimePoint<T> || TimeSpan<T>, MILLRACE_UNSUPPORTED_FIELD);
    append_text(out, value);
  }
}

/// JSON has no numbers for these three, so they are strings, as in JavaScript and Protocol Buffers.
template <std::floating_point T>
void append_json_number(std::string& out, T value) {
  if (std::isnan(value)) {
    out += R"("NaN")";
  } else if (std::isinf(value)) {
    out += value > 0 ? R"("Infinity")" : R"("-Infinity")";
  } else if (value == 0 && std::signbit(value)) {
    out += "-0.0";  // Parsers take -0 for an integer, and lose its sign.
  } else {
    append_text(out, value);
  }
}

/// `{"name":` or `,"name":`, made once.
template <Record T, std::size_t kIndex>
std::string_view json_key() {
  static const std::string key = [] {
    std::string text(kIndex == 0 ? "{" : ",");
    append_json_string(text, stored_name<T, kIndex>());
    return text + ':';
  }();
  return key;
}

template <class T>
void append_json_elements(std::string& out, const T& container) {
  out += TextMap<T> ? '{' : '[';
  for (bool first = true; const typename T::value_type& element : container) {
    if (!std::exchange(first, false)) out += ',';
    if constexpr (TextMap<T>) {
      append_json_string(out, element.first);
      out += ':';
      append_json(out, element.second);
    } else {
      append_json(out, element);
    }
  }
  out += TextMap<T> ? '}' : ']';
}

template <class T>
void append_json_fields(std::string& out, const T& record) {
  for_each_field<T>([&](auto index) {
    if constexpr (Record<T>) {
      out += json_key<T, index>();
    } else {
      out += index == 0 ? '[' : ',';
    }
    append_json(out, read_field<index>(record));
  });
  if (field_count<T>() == 0) out += '[';
  out += Record<T> ? '}' : ']';
}

template <class T>
void append_json(std::string& out, const T& value) {
  if constexpr (std::same_as<T, Bytes>) {
    append_json_string(out, encode_bytes(value));
  } else if constexpr (std::same_as<T, RawJson>) {
    append_raw_json(out, value);
  } else if constexpr (Text<T>) {
    append_json_string(out, value);
  } else if constexpr (std::floating_point<T>) {
    append_json_number(out, value);
  } else if constexpr (Optional<T>) {
    if (value) {
      append_json(out, *value);
    } else {
      append_text(out, "null");
    }
  } else if constexpr (Container<T>) {
    append_json_elements(out, value);
  } else if constexpr (Record<T> || Tuple<T>) {
    append_json_fields(out, value);
  } else if constexpr (TimePoint<T> || NamedEnum<T>) {
    out += '"';
    append_scalar(out, value);
    out += '"';
  } else {
    append_scalar(out, value);
  }
}

}  // namespace millrace::detail
