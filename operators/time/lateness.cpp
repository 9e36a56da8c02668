#include <millrace/operators/time/lateness.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/runtime/watermark_leaps.hpp>

namespace millrace::detail {

void Lateness::refuse(const std::string& record, Millis time, Millis watermark) {
  throw Error(
      "{} is late: its time is {}, and the watermark has reached {}. Allow for more disorder, or call "
      "allowed_lateness(duration), late_to(tag) or drop_late().",
      record, to_text(to_timestamp(time)), to_text(to_timestamp(watermark)));
}

void Lateness::save(Snapshot& snapshot) const {
  snapshot.put_made("lateness", std::pair(policy.allowance, closed_), Section::Role::time);
}

bool Lateness::restore(const Restored& restored, Millis watermark) {
  bool changed = false;
  for (const auto& [span, closed] : restored.all<std::pair<Millis, Millis>>("lateness", Section::Role::time)) {
    changed = span != policy.allowance;
    closed_ = std::max(closed_, span < policy.allowance ? std::max(closed, shifted(watermark, -span)) : closed);
  }
  closed_ = std::min(closed_, watermark);
  return changed;
}

void Lateness::count(std::uint64_t records, Millis time, Millis watermark) {
  const std::uint64_t before = std::exchange(watermark_, watermark) == watermark ? run_ : 0;
  run_ = before + records;
  if (before < long_run_ && run_ >= long_run_) {
    if (const std::optional<std::string> record = context_.event_time().watermark_leaps().take(time, watermark)) {
      long_run_ *= 2;
      context_.logger().warning(
          "records such as one of {} are late, since the watermark was moved to {} by {}. If that time is wrong, "
          "correct the input or its time.zone.",
          to_text(to_timestamp(time)), to_text(to_timestamp(watermark)), *record);
    }
  }
  Counters& counters = context_.counters();
  counters.late.add(records);
  if (counters.warned_of_lateness || counters.late.get() < 100 || counters.late.get() < counters.records_in.get() / 2)
    return;
  counters.warned_of_lateness = true;
  context_.logger().warning(
      "most records are late. Check the order of the input, the unit of its times, and the disorder that is allowed "
      "for.");
}

}  // namespace millrace::detail
