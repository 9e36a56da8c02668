#pragma once

#include <millrace/engine/base/configuration.hpp>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace millrace {

/// The command line of a millrace::run program. Declare the program's own arguments, then call parse().
///
/// A variable may be a string, a number, a duration such as `30s`, or a std::optional or std::vector of those. It must
/// outlive parse().
class Arguments {
 public:
  /// A line about the program, for --help.
  virtual Arguments& describe(std::string text) = 0;

  /// An argument known by its position. It is required unless `value` is a std::optional. A vector takes one or more.
  template <class T>
  Arguments& positional(std::string name, T& value, std::string help) {
    declare({std::move(name), std::move(help), setter(value), "", !detail::Optional<T>, detail::Container<T>});
    return *this;
  }

  /// An argument such as `--top 10`. What `value` holds now is its default.
  template <class T>
  Arguments& option(std::string name, T& value, std::string help) {
    std::string shown;
    if constexpr (std::is_arithmetic_v<T> || detail::Text<T> || detail::TimeSpan<T>)
      shown = detail::setting_text(value);
    declare({std::move(name), std::move(help), setter(value), std::move(shown), false, detail::Container<T>});
    return *this;
  }

  /// An argument such as `--verbose`, which sets `value` to true.
  virtual Arguments& flag(std::string name, bool& value, std::string help) = 0;

  /// Fills the variables. On --help or a mistake it does not return, and run() prints the help or the error.
  virtual void parse() = 0;

 protected:
  struct Declaration {
    std::string name;
    std::string help;
    std::function<bool(const std::vector<std::string>&)> set;
    std::string shown_default;
    bool required;
    bool repeats;
  };

  ~Arguments() = default;
  virtual void declare(Declaration declaration) = 0;

 private:
  template <class T>
  static auto setter(T& value) {
    return [&value](const std::vector<std::string>& texts) {
      if constexpr (detail::Container<T>) {
        value.clear();
        for (const std::string& text : texts) {
          if (!detail::parse_setting(text, value.emplace_back())) return false;
        }
        return true;
      } else {
        return detail::parse_setting(texts.back(), value);
      }
    };
  }
};

}  // namespace millrace
