#pragma once

#include <millrace/engine/core/error.hpp>
#include <millrace/engine/core/text.hpp>

#include <charconv>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace {
namespace detail {

/// Reads all of `text` as a string, a number, `true` or `false`. Returns whether it could.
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
  } else {
    value = T(text);
    return true;
  }
}

}  // namespace detail

/// A job's parameters: named values that its functions read in open(). Values are stored as text.
class Configuration {
 public:
  template <class T>
  Configuration& set(std::string_view name, const T& value) {
    store(name, to_text(value));
    return *this;
  }

  bool contains(std::string_view name) const { return find(name) != nullptr; }

  /// Throws Error if the parameter is missing or is not a `T`.
  template <class T = std::string>
  T get(std::string_view name) const {
    const std::string* text = find(name);
    if (text == nullptr) throw Error("the job has no parameter \"{0}\". Set it, or pass -D {0}=VALUE.", name);
    T value{};
    if (!detail::parse_setting(*text, value)) {
      throw Error("parameter \"{}\" is {}, which is not of the type asked for.", name, detail::excerpt(*text));
    }
    return value;
  }

  template <class T>
  detail::Owned<const T> get(std::string_view name, const T& fallback) const {
    using Value = detail::Owned<const T>;
    return contains(name) ? get<Value>(name) : Value(fallback);
  }

 private:
  const std::string* find(std::string_view name) const;
  void store(std::string_view name, std::string text);

  std::vector<std::pair<std::string, std::string>> entries_;
};

}  // namespace millrace
