#pragma once

#include <millrace/engine/base/time.hpp>
#include <millrace/operators/state/per_key.hpp>

#include <optional>
#include <queue>

namespace millrace::detail {

/// At most one timer for each key, in the order of their times.
///
/// A timer only ever moves earlier. A key that is called too soon just sets it again, so putting work off costs nothing
/// here. Keys whose timers have one time mostly share a bucket, and only buckets are in the heap.
class TimerQueue {
 public:
  /// Does nothing if the key's timer is already set for `time` or before.
  void set(KeyId key, Millis time) {
    if (const std::optional<Millis>& own = times_[key]; !own || time < *own) add(key, time);
  }

  const std::optional<Millis>& time_of(KeyId key) const { return times_[key]; }
  void cancel(KeyId key) { times_.to_write(key).reset(); }

  /// No timer is earlier than this.
  std::optional<Millis> next_time() const { return heap_.empty() ? std::nullopt : std::optional(heap_.top().first); }

  /// The key with the earliest timer, or kNoKey if none is due by `now`. The caller must then cancel() that timer.
  KeyId pop(Millis now) {
    while (!heap_.empty() && heap_.top().first <= now) {
      const Millis time = heap_.top().first;
      Bucket& bucket = buckets_[heap_.top().second];
      const KeyId key = bucket.keys[bucket.popped++];
      if (bucket.popped == bucket.keys.size()) drop_earliest_bucket();
      if (times_[key] == time) return key;  // Otherwise the timer has moved or been cancelled.
    }
    return kNoKey;
  }

  std::size_t bytes() const;

 private:
  struct Bucket {
    std::vector<KeyId> keys;  // Empty while the bucket is free.
    std::size_t popped = 0;
    Millis time = 0;
  };

  using TimeAndBucket = std::pair<Millis, std::uint32_t>;

  void add(KeyId key, Millis time);
  std::uint32_t new_bucket(Millis time);
  void drop_earliest_bucket();

  PerKey<std::optional<Millis>> times_;
  std::priority_queue<TimeAndBucket, std::vector<TimeAndBucket>, std::greater<>> heap_;
  std::vector<Bucket> buckets_;
  std::vector<std::uint32_t> free_buckets_;
  std::array<std::uint32_t, 256> recent_buckets_{};  // By a hash of their times.
};

}  // namespace millrace::detail
