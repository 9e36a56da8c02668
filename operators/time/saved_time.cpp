#include <millrace/operators/time/saved_time.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

std::vector<Millis> saved_watermarks(const Restored& restored) {
  return restored.resets_watermark() ? std::vector<Millis>() : restored.all<Millis>("watermark", Section::Role::time);
}

}  // namespace

void save_watermark(Snapshot& snapshot, Millis watermark) {
  snapshot.put_made("watermark", watermark, Section::Role::time);
}

Millis restore_watermark(const Restored& restored) {
  const std::vector<Millis> watermarks = saved_watermarks(restored);
  return watermarks.empty() ? kStartOfTime : std::ranges::max(watermarks);
}

bool were_watermarks_uneven(const Restored& restored) {
  const std::vector<Millis> watermarks = saved_watermarks(restored);
  return std::ranges::adjacent_find(watermarks, std::not_equal_to()) != watermarks.end();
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

void Allowance::save(Snapshot& snapshot) const {
  snapshot.put_made("lateness", std::pair(span_, closed_), Section::Role::time);
}

bool Allowance::restore(const Restored& restored, Millis watermark) {
  bool changed = false;
  for (const auto& [span, closed] : restored.all<std::pair<Millis, Millis>>("lateness", Section::Role::time)) {
    changed = span != span_;
    closed_ = std::max(closed_, span < span_ ? std::max(closed, shifted(watermark, -span)) : closed);
  }
  closed_ = std::min(closed_, watermark);
  return changed;
}

}  // namespace millrace::detail
