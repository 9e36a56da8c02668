#include <millrace/engine/runtime/state_budget.hpp>

#include <millrace/engine/base/error.hpp>

#include <algorithm>

namespace millrace::detail {

std::size_t StateBudget::update(const std::string& operator_name, std::size_t earlier, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  by_operator_[operator_name] += bytes - earlier;
  total_ += bytes - earlier;
  // Measuring walks the state. Doing so each time that it may have grown by a quarter costs a constant for each record.
  if (total_ <= limit_) return bytes / 4;
  const auto& [name, size] =
      *std::ranges::max_element(by_operator_, {}, [](const auto& entry) { return entry.second; });
  throw Error(
      "the job's state has passed its limit of {} bytes, and operator \"{}\" holds {} of them. Let state expire, or "
      "raise set_state_limit().",
      limit_, name, size);
}

void StateBudget::release(const std::string& operator_name, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  by_operator_[operator_name] -= bytes;
  total_ -= bytes;
}

}  // namespace millrace::detail
