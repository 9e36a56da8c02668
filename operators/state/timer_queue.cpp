#include <millrace/operators/state/timer_queue.hpp>

namespace millrace::detail {

void TimerQueue::add(KeyId key, Millis time) {
  times_.to_write(key) = time;
  std::uint32_t& recent = recent_buckets_[static_cast<std::uint64_t>(time) * 0x9E3779B97F4A7C15 >> 56];
  if (buckets_.empty() || buckets_[recent].time != time || buckets_[recent].keys.empty()) recent = new_bucket(time);
  buckets_[recent].keys.push_back(key);
}

std::uint32_t TimerQueue::new_bucket(Millis time) {
  if (free_buckets_.empty()) {
    free_buckets_.push_back(static_cast<std::uint32_t>(buckets_.size()));
    buckets_.emplace_back();
  }
  const std::uint32_t bucket = free_buckets_.back();
  free_buckets_.pop_back();
  buckets_[bucket].time = time;
  heap_.emplace(time, bucket);
  return bucket;
}

void TimerQueue::drop_earliest_bucket() {
  // Free buckets keep their memory only while they are few, or one burst would leave each of many with a large vector.
  constexpr std::size_t kMostKeysKept = 1 << 16;
  Bucket& bucket = buckets_[heap_.top().second];
  bucket.keys.clear();
  if (bucket.keys.capacity() > std::max<std::size_t>(kMostKeysKept / buckets_.size(), 4)) bucket.keys.shrink_to_fit();
  bucket.popped = 0;
  free_buckets_.push_back(heap_.top().second);
  heap_.pop();
}

/// A key takes a quarter as much in its bucket as for its time.
std::size_t TimerQueue::bytes() const {
  return times_.bytes() / 4 * 5 + buckets_.size() * (sizeof(Bucket) + sizeof(TimeAndBucket) + 32);
}

}  // namespace millrace::detail
