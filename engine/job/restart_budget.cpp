#include <millrace/engine/job/restart_budget.hpp>

#include <millrace/engine/base/error.hpp>

#include <algorithm>

namespace millrace::detail {

std::optional<std::chrono::milliseconds> RestartBudget::note_failure(std::exception_ptr error,
                                                                     Clock::duration ran_for) {
  if (std::chrono::floor<std::chrono::milliseconds>(ran_for) >= policy_.forget_after) restarts_ = 0;
  if (restarts_ == 0) first_ = std::move(error);
  if (restarts_ == policy_.limit) return std::nullopt;
  delay_ = std::min(restarts_++ == 0 ? policy_.first_delay : 2 * delay_, policy_.longest_delay);
  return delay_;
}

std::exception_ptr RestartBudget::first_cause() const {
  if (restarts_ == 0) return first_;
  return with_cause(Error("gave up after {} restart{}. The first failure: {}", restarts_, restarts_ == 1 ? "" : "s",
                          message_of(first_)),
                    first_);
}

std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    return known.what();
  } catch (...) {
    return "something that is not a std::exception was thrown.";
  }
}

}  // namespace millrace::detail
