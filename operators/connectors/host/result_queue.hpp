#pragma once

#include <millrace/engine/base/spin_lock.hpp>
#include <millrace/engine/batch/record_type.hpp>
#include <millrace/engine/graph/graph.hpp>
#include <millrace/engine/io/fork.hpp>
#include <millrace/engine/runtime/operator.hpp>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

namespace millrace::detail {

/// A bounded queue of records from a sink to the host program's threads.
class ResultQueue : public std::enable_shared_from_this<ResultQueue> {
 public:
  /// How checkpoints save the records that have not been taken.
  struct Saving {
    template <class T>
    static Saving of() {
      return {kRecordType<T>, schema_of<std::vector<T>>,
              [](Encoder& out, Batch& batch, Row row) { encode(out, batch.records<T>()[row]); },
              [](Decoder& in, Batch& batch) {
                fill<T>(batch, 0, 1, [&in](std::size_t /*row*/) { return decode<T>(in); });
              }};
    }

    const RecordType& type;
    SchemaOf schema;
    void (*write)(Encoder& out, Batch& batch, Row row);
    void (*read)(Decoder& in, Batch& batch);
  };

  /// The sink that fills this queue.
  Node node(const Saving& saving);

  /// This queue, as its readers share it. Once the last of them has gone, a full queue fails the job.
  std::shared_ptr<ResultQueue> for_readers();

  /// Calls `use(batch, row&)` on the next record, under the lock, which moves `row` past those that it takes. Returns
  /// false at the end, or if it may not wait for one. Throws Error if the job failed or was cancelled.
  template <class Use>
  bool take(bool wait, Use&& use) {
    home_.load(std::memory_order_relaxed).require("next()");
    std::unique_lock lock(lock_);
    if ((!current_ || next_row_ == current_->size() || on_worker()) && !await_record(lock, wait)) return false;
    use(*current_, next_row_);
    return true;
  }

  /// Whether every record has been taken, and no more will come. Throws Error then, as take() does.
  bool ended();

 private:
  class Sink;
  enum class State : std::uint8_t { open, complete, broken };

  struct Entry {
    std::unique_ptr<Batch> batch;
    CheckpointNumber after = 0;  // The latest checkpoint before it.
    std::size_t bytes = 0;
  };

  static bool on_worker();
  bool has_record();
  void require_unbroken() const;
  bool await_record(std::unique_lock<SpinLock>& lock, bool wait);
  void put(Entry entry, OperatorContext& context);
  void end(State state);
  void note_if_all_taken();

  std::atomic<HomeProcess> home_;
  SpinLock lock_;
  std::condition_variable_any changed_;
  std::unique_ptr<Batch> current_;
  CheckpointNumber current_after_ = 0;
  Row next_row_ = 0;
  std::deque<Entry> queue_;
  std::size_t queued_bytes_ = 0;
  State state_ = State::open;
  bool has_readers_ = true;
  std::function<bool()> own_thread_;
  std::function<void()> on_all_taken_;
};

}  // namespace millrace::detail
