#pragma once

#include <millrace/engine/runtime/operator.hpp>

#include <optional>

namespace millrace::detail {

/// Keeps one record with a wild date from moving the watermark, and so making all the others late.
class TimeBound {
 public:
  TimeBound(std::optional<Duration> max_ahead, const OperatorContext& context);

  /// Throws MalformedRecord. It reads the clock only when a time is past the last bound that it worked
  /// out.
  void check(Millis time, const OperatorContext& context) {
    if (static_cast<std::uint64_t>(time) + kTimeLimit >= valid_times_) [[unlikely]]
      check_afresh(time, context);
  }

 private:
  void check_afresh(Millis time, const OperatorContext& context);

  Millis max_ahead_;               // A time beyond it is malformed.
  Millis max_trusted_;             // A time between the two refuses the input.
  std::uint64_t valid_times_ = 0;  // How many there are, from -kTimeLimit on.
};

}  // namespace millrace::detail
