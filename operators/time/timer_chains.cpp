#include <millrace/operators/time/timer_chains.hpp>

#include <millrace/engine/base/error.hpp>

#include <algorithm>

namespace millrace::detail {

void TimerChains::follow(Millis time) {
  constexpr int kLongestChain = 100'000;
  if (time > latest_) lengths_.clear();  // Those timers would have fired by now, so they were deleted.
  if (const auto known = lengths_.extract({calling_, time})) length_ = known.mapped();
  if (length_ <= kLongestChain) return;
  if (horizon_ == kEndOfTime) {
    throw Error(
        "a timer keeps setting itself again after the end of the input, which fires every event-time timer: one key "
        "has had a chain of over {}. Set no further timer once current_watermark() is Timestamp::max().",
        kLongestChain);
  }
  throw Error(
      "a timer keeps setting itself again for a time that is no later, which fires at once: one key has had a chain of "
      "over {}. Set the next timer for a later time.",
      kLongestChain);
}

void TimerChains::extend(Millis time) {
  latest_ = lengths_.empty() ? time : std::max(latest_, time);
  if (!calling_->contains(time)) lengths_[{calling_, time}] = length_ + 1;
}

}  // namespace millrace::detail
