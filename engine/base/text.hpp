#pragma once

#include <millrace/engine/base/record.hpp>

#include <boost/describe/enumerators.hpp>
#include <fmt/core.h>

#include <cstdint>
#include <iosfwd>
#include <string>

namespace millrace {
namespace detail {

void append_number(std::string& out, std::int64_t number);
void append_number(std::string& out, std::uint64_t number);
void append_number(std::string& out, double number);
void append_number(std::string& out, float number);

/// ISO 8601 in UTC, with as many groups of three decimals as the fraction needs: `2020-09-01T12:00:00.250Z`.
void append_time(std::string& out, std::chrono::sys_seconds seconds, std::chrono::nanoseconds fraction);

void append_streamed(std::string& out, const void* value, void (*write)(std::ostream&, const void*));

template <class T>
concept Streamable = (std::is_class_v<T> || std::is_enum_v<T>) &&
                     requires(std::ostream& stream, const T& value) { operator<<(stream, value); };

template <class T>
concept NamedEnum = boost::describe::has_describe_enumerators<T>::value;

template <class T>
concept HasFormatter = !std::is_arithmetic_v<T> && !Text<T> && !Tuple<T> && !TimePoint<T> && !Container<T> &&
                       std::is_constructible_v<fmt::formatter<T>>;

/// Appends `value` as print() shows it. What has no text, such as a class that hides its members, shows as `?`.
template <class T>
void append_text(std::string& out, const T& value);

template <class T>
void append_fields(std::string& out, const T& record) {
  if constexpr (Record<T>) out += millrace_record_name(&record);
  out += Record<T> ? '{' : '(';
  for_each_field<T>([&](auto index) {
    if (index > 0) out += Record<T> ? ", " : ",";
    if constexpr (Record<T>) out.append(Member<T, index>::name) += '=';
    append_text(out, read_field<index>(record));
  });
  out += Record<T> ? '}' : ')';
}

template <class T>
void append_elements(std::string& out, const T& container) {
  out += '[';
  const char* separator = "";
  for (const typename T::value_type& element : container) {
    out += std::exchange(separator, ", ");
    append_text(out, element);
  }
  out += ']';
}

template <class T>
void append_enum(std::string& out, T value) {
  const char* name = nullptr;
  if constexpr (NamedEnum<T>) {
    boost::mp11::mp_for_each<boost::describe::describe_enumerators<T>>([&](auto enumerator) {
      if (enumerator.value == value) name = enumerator.name;
    });
  }
  if (name != nullptr) {
    append_text(out, name);
  } else {
    append_text(out, +std::to_underlying(value));
  }
}

template <class T>
void append_text(std::string& out, const T& value) {
  if constexpr (Text<T>) {
    out += std::string_view(value);
  } else if constexpr (std::same_as<T, char>) {
    out += value;
  } else if constexpr (std::same_as<T, bool>) {
    out += value ? "true" : "false";
  } else if constexpr (std::integral<T>) {
    append_number(out, static_cast<std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>(value));
  } else if constexpr (std::floating_point<T>) {
    append_number(out, static_cast<std::conditional_t<std::same_as<T, float>, float, double>>(value));
  } else if constexpr (TimePoint<T>) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(value);
    append_time(out, seconds, std::chrono::duration_cast<std::chrono::nanoseconds>(value - seconds));
  } else if constexpr (TimeSpan<T>) {
    append_text(out, value.count());
  } else if constexpr (Optional<T> || SmartPointer<T>) {
    if (value) {
      append_text(out, *value);
    } else {
      append_text(out, "null");
    }
  } else if constexpr (Variant<T>) {
    std::visit([&](const auto& choice) { append_text(out, choice); }, value);
  } else if constexpr (HasFormatter<T>) {
    fmt::format_to(std::back_inserter(out), "{}", value);
  } else if constexpr (Streamable<T>) {
    append_streamed(out, &value, [](std::ostream& stream, const void* erased) {
      operator<<(stream, *static_cast<const T*>(erased));
    });
  } else if constexpr (std::is_enum_v<T>) {
    append_enum(out, value);
  } else if constexpr (Container<T>) {
    append_elements(out, value);
  } else if constexpr (HasFields<T>) {
    append_fields(out, value);
  } else {
    out += '?';
  }
}

template <class T>
using LacksText = std::bool_constant<std::is_class_v<T> &&
                                     !(Text<T> || TimePoint<T> || TimeSpan<T> || Optional<T> || SmartPointer<T> ||
                                       Variant<T> || HasFormatter<T> || Streamable<T> || Container<T> || HasFields<T>)>;

template <class T>
concept Printable = HasFormatter<T> || Streamable<T> || !any_part<LacksText, T>();

/// The start of `text`, cut to fit in an error message, with control characters escaped.
std::string excerpt(std::string_view text);

}  // namespace detail

/// `record` as print() and write_lines() show it.
template <class T>
std::string to_text(const T& record) {
  std::string text;
  detail::append_text(text, record);
  return text;
}

}  // namespace millrace
