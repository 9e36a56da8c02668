#include <millrace/operators/time/saved_time.hpp>

#include <algorithm>

namespace millrace::detail {

std::vector<Millis> saved_watermarks(const Restored& restored) {
  return restored.resets_watermark() ? std::vector<Millis>() : restored.all<Millis>("watermark", Section::Role::time);
}

void save_watermark(Snapshot& snapshot, Millis watermark) {
  snapshot.put_made("watermark", watermark, Section::Role::time);
}

Millis restore_watermark(const Restored& restored) {
  const std::vector<Millis> watermarks = saved_watermarks(restored);
  return watermarks.empty() ? kStartOfTime : std::ranges::max(watermarks);
}

Millis restore_own_watermark(const Restored& restored, const OperatorContext& context) {
  const std::vector<Millis> watermarks = saved_watermarks(restored);
  if (std::ssize(watermarks) == context.parallelism())
    return watermarks[static_cast<std::size_t>(context.subtask_index())];
  return watermarks.empty() ? kStartOfTime : std::ranges::min(watermarks);
}

Millis restore_input_watermark(const Restored& restored, const OperatorContext& context) {
  return context.event_time().reads_own_input() ? restore_own_watermark(restored, context)
                                                : restore_watermark(restored);
}

}  // namespace millrace::detail
