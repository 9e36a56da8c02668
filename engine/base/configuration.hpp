#pragma once

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/text.hpp>

#include <charconv>
#include <map>
#include <string>
#include <string_view>

namespace millrace {
namespace detail {

/// Such as `250ms`, `5min` or `1h30m`. One of over a century counts as a century.
std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text);
std::string duration_text(std::chrono::nanoseconds span);

/// Reads all of `text` as a string, a number, a duration, `true` or `false`. Returns whether it could.
template <class T>
bool parse_setting(std::string_view text, T& value) {
  if constexpr (Optional<T>) {
    return parse_setting(text, value.emplace());
  } else if constexpr (std::same_as<T, bool>) {
    value = text == "true";
    return value || text == "false";
  } else if constexpr (std::is_arithmetic_v<T>) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc{} && end == text.data() + text.size();
  } else if constexpr (TimeSpan<T>) {
    const std::optional<std::chrono::nanoseconds> span = parse_duration(text);
    if (span) value = std::chrono::duration_cast<T>(*span);
    return span && (std::floating_point<typename T::rep> || value == *span);
  } else {
    constexpr bool kFits = std::constructible_from<T, std::string_view>;
    static_assert(kFits, "An argument or a parameter must be a string, a number, a bool or a std::chrono duration.");
    if constexpr (kFits) value = T(text);
    return true;
  }
}

/// The inverse of parse_setting().
template <class T>
std::string setting_text(const T& value) {
  if constexpr (TimeSpan<T>) {
    return duration_text(std::chrono::duration_cast<std::chrono::nanoseconds>(value));
  } else {
    return to_text(value);
  }
}

}  // namespace detail

/// A job's parameters: named values that its functions read in open(). Values are stored as text.
class Configuration {
 public:
  /// Replaces any earlier value. A job that has started keeps those that it had.
  template <class T>
  Configuration& set(std::string_view name, const T& value) {
    entries_[std::string(name)] = detail::setting_text(value);
    return *this;
  }

  /// Each lookup is a search, so read parameters in open().
  bool contains(std::string_view name) const { return entries_.contains(name); }

  /// Throws Error if the parameter is missing or is not a `T`.
  template <class T = std::string>
  T get(std::string_view name) const {
    const auto entry = entries_.find(name);
    if (entry == entries_.end()) throw Error("the job has no parameter \"{0}\". Set it, or pass -D {0}=VALUE.", name);
    T value{};
    if (!detail::parse_setting(entry->second, value)) {
      throw Error("parameter \"{}\" is {}, which is not of the type asked for.", name, detail::excerpt(entry->second));
    }
    return value;
  }

  /// The value of the parameter `name`, or `fallback` if it is missing.
  template <class T>
  detail::Owned<const T> get(std::string_view name, const T& fallback) const {
    using Value = detail::Owned<const T>;
    return contains(name) ? get<Value>(name) : Value(fallback);
  }

 private:
  std::map<std::string, std::string, std::less<>> entries_;
};

}  // namespace millrace
