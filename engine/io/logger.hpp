#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <memory>
#include <string>

namespace spdlog {
class logger;
}

namespace millrace {

/// The least that is worth a line on stderr.
enum class LogLevel : std::uint8_t { debug, info, warning, error, off };

/// Writes lines to stderr, each with the time, the level and its writer's name. Any thread may use it, or a copy.
class Logger {
 public:
  explicit Logger(LogLevel level);

  /// A logger to the same place, whose lines carry `name`.
  Logger named(std::string name) const;

  template <class... Arguments>
  void debug(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    write(LogLevel::debug, format, fmt::make_format_args(arguments...));
  }

  template <class... Arguments>
  void info(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    write(LogLevel::info, format, fmt::make_format_args(arguments...));
  }

  template <class... Arguments>
  void warning(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    write(LogLevel::warning, format, fmt::make_format_args(arguments...));
  }

  template <class... Arguments>
  void error(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    write(LogLevel::error, format, fmt::make_format_args(arguments...));
  }

 private:
  void write(LogLevel level, fmt::string_view format, fmt::format_args arguments) const;

  std::shared_ptr<spdlog::logger> output_;
  LogLevel level_;
  std::string name_ = "millrace";
};

}  // namespace millrace
