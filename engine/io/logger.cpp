#include <millrace/engine/io/logger.hpp>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

namespace millrace {

// The logger is not in spdlog's registry, which belongs to the host program.
Logger::Logger(LogLevel level)
    : output_(std::make_shared<spdlog::logger>("millrace", std::make_shared<spdlog::sinks::stderr_sink_mt>())),
      level_(level) {
  output_->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
  output_->set_level(spdlog::level::debug);
}

Logger Logger::named(std::string name) const {
  Logger logger = *this;
  logger.name_ = std::move(name);
  return logger;
}

void Logger::write(LogLevel level, fmt::string_view format, fmt::format_args arguments) const {
  static constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                      spdlog::level::err};
  if (level < level_) return;
  output_->log(kLevels.at(static_cast<std::size_t>(level)), "[{}] {}", name_, fmt::vformat(format, arguments));
}

}  // namespace millrace
