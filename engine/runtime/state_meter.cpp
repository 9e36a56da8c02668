#include <millrace/engine/runtime/state_meter.hpp>

#include <millrace/engine/batch/record_type.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

/// A guess at what a record adds to an operator's state beyond its own size.
constexpr std::size_t kOverheadPerRecord = 64;

constexpr std::size_t kSampledKeys = 512;
constexpr std::chrono::milliseconds kSamplingInterval{200};

/// One key may own a great deal, so sampling is held to this share of the time.
constexpr int kTimeBetweenSamplings = 1000;

}  // namespace

void StateMeter::enforce_limit(const Operator& target) {
  if (!budget_.limited()) return;
  const std::size_t earlier = std::exchange(bytes_, target.state_bytes(SIZE_MAX));
  if (earlier != bytes_ || bytes_ > 0) bytes_until_measuring_ = budget_.update(name_, earlier, bytes_);
}

void StateMeter::enforce_limit(const Operator& target, const Batch& taken_in) {
  if (!budget_.limited()) return;
  const std::size_t growth = taken_in.heap_bytes() + taken_in.size() * (taken_in.type().size + kOverheadPerRecord);
  bytes_until_measuring_ -= std::min(growth, bytes_until_measuring_);
  if (bytes_until_measuring_ == 0) enforce_limit(target);
}

Clock::time_point StateMeter::show(const Operator& target, Counters& counters) const {
  const TableSize table = target.table_size();
  if (table.bytes == 0) return kNever;
  counters.keys.set(table.keys);
  counters.table_bytes.set(table.bytes);
  return next_sample_;
}

Clock::time_point StateMeter::sample(const Operator& target, Counters& counters) {
  const Clock::time_point due = show(target, counters);
  const Clock::time_point start = Clock::now();
  if (start < due) return due;
  const std::size_t estimate = target.state_bytes(kSampledKeys);
  counters.other_state_bytes.set(estimate - counters.table_bytes.get());
  next_sample_ = start + std::max<Clock::duration>(kSamplingInterval, kTimeBetweenSamplings * (Clock::now() - start));
  if (estimate > bytes_ + bytes_ / 4) enforce_limit(target);
  return kNever;
}

void StateMeter::release() {
  if (bytes_ > 0) budget_.release(name_, std::exchange(bytes_, 0));
}

}  // namespace millrace::detail
