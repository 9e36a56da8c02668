#pragma once

#include <millrace/engine/runtime/operator.hpp>
#include <millrace/engine/runtime/signal.hpp>
#include <millrace/engine/runtime/state_budget.hpp>

namespace millrace::detail {

/// Keeps track of how large one instance's state is: exactly for the job's limit, and from samples for its metrics.
class StateMeter {
 public:
  StateMeter(StateBudget& budget, const std::string& operator_name) : budget_(budget), name_(operator_name) {}

  /// Each throws Error if the job is over its limit. The second, for after a batch, measures only now and then.
  void enforce_limit(const Operator& target);
  void enforce_limit(const Operator& target, const Batch& taken_in);

  /// After the state may have changed: shows what is known at once. Returns when to sample the rest, if there is any.
  Clock::time_point show(const Operator& target, Counters& counters) const;

  /// Samples the state's size, unless that was done lately. Returns when to try again if so. Throws Error if the job
  /// proves to be over its limit, as timers can make it with no batch.
  Clock::time_point sample(const Operator& target, Counters& counters);

  /// The instance has gone.
  void release();

 private:
  StateBudget& budget_;
  const std::string& name_;
  std::size_t bytes_ = 0;
  std::size_t bytes_until_measuring_ = 0;
  Clock::time_point next_sample_;
};

}  // namespace millrace::detail
