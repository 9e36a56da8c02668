#pragma once

#include <millrace/engine/core/configuration.hpp>
#include <millrace/engine/runtime/logger.hpp>

#include <stop_token>
#include <string>

namespace millrace {
namespace detail {
class KeyedState;
}

/// What a rich function learns in open() about the place where it runs. It stays valid until close() returns.
class RuntimeContext {
 public:
  RuntimeContext() = default;
  RuntimeContext(const RuntimeContext&) = delete;
  RuntimeContext& operator=(const RuntimeContext&) = delete;

  /// From 0 to parallelism() - 1.
  virtual int subtask_index() const = 0;
  virtual int parallelism() const = 0;
  virtual const std::string& operator_name() const = 0;
  virtual const std::string& job_name() const = 0;
  virtual const Configuration& parameters() const = 0;
  virtual const Logger& logger() const = 0;

  /// Signalled once the job wants no more input: on stop, drain, cancel or a failure. A source that blocks watches it.
  virtual std::stop_token stop_token() const = 0;

  /// Signalled on cancel or a failure, when results no longer matter. Any other function that blocks watches it.
  virtual std::stop_token cancel_token() const = 0;

  /// Subtasks share threads. Call this before a long wait, and another thread runs the others meanwhile.
  virtual void before_blocking() = 0;

  /// Short for logger().info().
  template <class... Arguments>
  void log(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    logger().info(format, std::forward<Arguments>(arguments)...);
  }

  /// For the state handles. Null unless the function is a keyed process function.
  virtual detail::KeyedState* keyed_state() const = 0;

 protected:
  ~RuntimeContext() = default;
};

}  // namespace millrace
