#pragma once

#include <millrace/engine/exchange/channel.hpp>

namespace millrace::detail {

/// Counts the records that are out on one channel, and limits them to about half a second of the consumer's work. A
/// checkpoint's barrier and a stop both have to wait for them, so behind a slow consumer full batches would be too
/// many.
///
/// The limit starts low, and doubles for as long as parcels come back quickly. Threads: the producer alone.
class Backlog {
 public:
  bool is_over_limit() const { return records_ > limit_; }

  /// How a parcel of this size compares with the largest that should be sent: above 1 if it is too large.
  double load_of(Row records) const {
    constexpr double kParcelsWithinLimit = 4;
    return is_slow_ ? records * kParcelsWithinLimit / static_cast<double>(limit_) : 0;
  }

  void add(Parcel& parcel) {
    parcel.records = parcel.batch.size();
    parcel.backlog = records_ += parcel.records;
    parcel.sent_at = coarse_time();
  }

  void remove(const Parcel& parcel) {
    if (parcel.records == 0) return;
    records_ -= parcel.records;
    const std::chrono::duration<double> delay = parcel.read_at - parcel.sent_at;
    is_slow_ = delay > kTargetDelay / 4;
    if (is_slow_) {
      const double within_target = static_cast<double>(parcel.backlog) * (kTargetDelay / delay);
      limit_ = std::max(static_cast<std::size_t>(within_target), kLeastLimit);
    } else {
      limit_ = std::max(limit_, 2 * parcel.backlog);
    }
  }

 private:
  static constexpr std::chrono::milliseconds kTargetDelay{500};
  static constexpr std::size_t kLeastLimit = 4;

  std::size_t records_ = 0;
  std::size_t limit_ = 256;
  bool is_slow_ = false;
};

}  // namespace millrace::detail
