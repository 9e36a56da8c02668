#pragma once

#include <millrace/engine/base/prefetch.hpp>
#include <millrace/engine/graph/graph.hpp>
#include <millrace/operators/connectors/host/hand_off.hpp>

namespace millrace {
namespace detail {

/// The source node that reads from `queue`, and closes it when the job ends.
Node push_source_node(const std::shared_ptr<HandOff>& queue);

}  // namespace detail

/// A source that the host program's threads feed. Give it to Environment::from_source(). Copies are the same source.
///
/// Each thread's records stay in order. Every record that was accepted is processed, unless the job fails or is
/// cancelled. Once the source is closed or its job has ended, pushing throws Error.
///
/// Destroying the last copy closes the source. If an exception does that, the job fails, as its input is incomplete.
template <class T>
class PushSource {
 public:
  /// About `capacity` records may wait for the job, and fewer if they are large.
  explicit PushSource(std::size_t capacity = 32768)
      : queue_(detail::HandOff::for_writers(detail::kRecordType<T>, capacity)) {}

  /// Waits while the job is behind. Throws Error on one of the job's own threads, where that could never end.
  void push(T record) const {
    queue_->put(detail::HandOff::Wait::yes, [&](detail::Batch& batch) { add(batch, std::move(record)); });
  }

  /// Returns false, and leaves `record` as it was, if the job is behind.
  [[nodiscard]] bool try_push(T&& record) const {
    return queue_->put(detail::HandOff::Wait::no, [&](detail::Batch& batch) { add(batch, std::move(record)); });
  }
  [[nodiscard]] bool try_push(const T& record) const { return try_push(T(record)); }

  /// Moves many records in, at less cost for each. Other threads' records may come in between.
  void push_all(std::vector<T> records) const { put_all(detail::HandOff::Wait::yes, records); }

  /// Moves from the first records that fit, and returns how many those are.
  [[nodiscard]] std::size_t try_push_all(std::span<T> records) const {
    return put_all(detail::HandOff::Wait::no, records);
  }

  /// Promises that no later record has this time or an earlier one. It counts if the stream has
  /// `with_event_time(field, source_watermarks())`. Waits as push() does.
  void push_watermark(Timestamp watermark) const {
    queue_->put(detail::HandOff::Wait::yes, [&](detail::Batch& batch) {
      batch.add_tick({batch.size(), detail::Tick::Kind::watermark, detail::to_millis(watermark)});
    });
  }

  /// Ends the input, after the records that were pushed.
  void close() const { queue_->close("the source has been closed"); }

  /// For Millrace's own headers.
  detail::Node node() const { return detail::push_source_node(queue_->shared_from_this()); }

 private:
  static void add(detail::Batch& batch, T&& record) {
    // Prefetches, because taking the lock for the next record waits until this record's stores are done.
    constexpr detail::Row kAhead = 512 / sizeof(T) + 1;
    detail::prefetch_for_writing(batch.storage<T>() + std::min(batch.size() + kAhead, batch.capacity()));
    batch.grow(1, detail::heap_bytes(*new (batch.storage<T>() + batch.size()) T(std::move(record))));
  }

  std::size_t put_all(detail::HandOff::Wait wait, std::span<T> records) const {
    std::size_t done = 0;
    const auto add_some = [&](detail::Batch& batch) {
      done =
          detail::fill<T>(batch, done, records.size(), [&](std::size_t at) -> T&& { return std::move(records[at]); });
    };
    while (done < records.size() && queue_->put(wait, add_some)) {
    }
    return done;
  }

  std::shared_ptr<detail::HandOff> queue_;
};

}  // namespace millrace
