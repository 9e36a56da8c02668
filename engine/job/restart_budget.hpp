#pragma once

#include <millrace/engine/checkpoint/options.hpp>
#include <millrace/engine/runtime/signal.hpp>

#include <exception>
#include <optional>

namespace millrace::detail {

/// Decides whether a job that has failed starts again, and when.
class RestartBudget {
 public:
  explicit RestartBudget(Restarts policy) : policy_(policy) {}

  /// How long to wait, or nothing if the job is to give up. `ran_for` is the time since it last started.
  std::optional<std::chrono::milliseconds> note_failure(std::exception_ptr error, Clock::duration ran_for);

  /// The error to give up with. The first of the row is nested in it.
  std::exception_ptr first_cause() const;

 private:
  Restarts policy_;
  int restarts_ = 0;
  std::chrono::milliseconds delay_{};
  std::exception_ptr first_;
};

/// What an exception says.
std::string message_of(const std::exception_ptr& error);

}  // namespace millrace::detail
