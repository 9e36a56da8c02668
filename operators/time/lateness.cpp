#include <millrace/operators/time/lateness.hpp>

#include <millrace/engine/core/error.hpp>

namespace millrace::detail {

void throw_late(const std::string& record, Millis time, Millis watermark) {
  throw Error(
      "{} is late: its time is {}, and the watermark has reached {}. Allow for more disorder, or call "
      "allowed_lateness(duration), late_to(tag) or drop_late().",
      record, to_text(to_timestamp(time)), to_text(to_timestamp(watermark)));
}

void count_late(OperatorContext& context, std::uint64_t records) {
  Counters& counters = context.counters();
  counters.late.add(records);
  if (counters.warned_of_lateness || counters.late.get() < 100 || counters.late.get() < counters.records_in.get() / 2)
    return;
  counters.warned_of_lateness = true;
  context.logger().warning(
      "most records are late. Check the order of the input, the unit of its times, and the disorder that is allowed "
      "for.");
}

}  // namespace millrace::detail
