#pragma once

#include <millrace/api/stream.hpp>
#include <millrace/operators/connectors/host/result_queue.hpp>

#include <optional>

namespace millrace {

/// The records of a running job, in order, for any thread to take. The job waits for a reader that falls behind, so
/// read to the end, or cancel, before Job::wait().
///
/// Once the records that got through are taken, each call throws Error if the job failed or was cancelled.
template <class T>
class Pulled : public detail::OperatorHandle<Pulled<T>> {
 public:
  Pulled(detail::Stream stream, const std::shared_ptr<detail::ResultQueue>& queue)
      : detail::OperatorHandle<Pulled>(std::move(stream)), queue_(queue->for_readers()) {}

  /// Waits for the next record. Returns nothing at the end of the stream.
  std::optional<T> next() const { return take(true); }

  /// Returns nothing if no record is there now. ended() tells whether one may still come.
  std::optional<T> try_next() const { return take(false); }
  /// Waits for the next records, and takes up to a few thousand, at far less cost for each. Empty at the end.
  std::vector<T> next_batch() const {
    std::vector<T> records;
    queue_->take(true, [&](detail::Batch& batch, detail::Row& row) {
      const std::span<T> rest = batch.records<T>().subspan(std::exchange(row, batch.size()));
      records = std::vector<T>(std::make_move_iterator(rest.begin()), std::make_move_iterator(rest.end()));
    });
    return records;
  }

  /// Whether every record has been taken, and no more will come. It does not wait.
  bool ended() const { return queue_->ended(); }

 private:
  std::optional<T> take(bool wait) const {
    std::optional<T> record;
    queue_->take(wait,
                 [&](detail::Batch& batch, detail::Row& row) { record.emplace(std::move(batch.records<T>()[row++])); });
    return record;
  }

  std::shared_ptr<detail::ResultQueue> queue_;
};

}  // namespace millrace
