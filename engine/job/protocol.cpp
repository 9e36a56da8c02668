#include <millrace/engine/job/protocol.hpp>

#include <millrace/engine/job/restart_budget.hpp>

namespace millrace::detail {

Failure Failure::of(const std::exception_ptr& error) { return {message_of(error), detail::mismatched_id(error)}; }

std::exception_ptr Failure::as_error() const {
  if (!mismatched_id) return std::make_exception_ptr(Error(message));
  return with_cause(Error(message),
                    std::make_exception_ptr(StateMismatch(*mismatched_id, "it does not fit on another rank")));
}

Ending Ending::of(const JobDriver& job, Readings readings) {
  const Outcome outcome = job.outcome();
  const std::exception_ptr error = job.error();
  return {outcome, error ? std::optional(Failure::of(error)) : std::nullopt, std::move(readings)};
}

}  // namespace millrace::detail
