#include <millrace/engine/runtime/watermark_leaps.hpp>

#include <utility>

namespace millrace::detail {

void WatermarkLeaps::add(Millis watermark, std::string record) {
  // Enough for the batches that are on their way from with_event_time() to a window.
  constexpr std::size_t kMostLeaps = 1024;
  const std::scoped_lock lock(mutex_);
  records_[watermark] = std::move(record);
  if (records_.size() > kMostLeaps) records_.erase(records_.begin());
}

std::optional<std::string> WatermarkLeaps::take(Millis earliest, Millis latest) {
  const std::scoped_lock lock(mutex_);
  auto leap = records_.upper_bound(latest);
  if (leap == records_.begin()) return std::nullopt;
  --leap;
  if (leap->first < earliest || leap->second.empty()) return std::nullopt;
  // The entry stays, or the next caller would be given an earlier leap.
  return std::exchange(leap->second, {});
}

}  // namespace millrace::detail
