#pragma once

#include <millrace/engine/batch/record_type.hpp>
#include <millrace/engine/core/spin_lock.hpp>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace millrace::detail {

/// A bounded queue of records from the host program's threads to a source's subtasks, in batches.
class HandOff {
 public:
  enum class Wait : std::uint8_t { yes, no };

  HandOff(const RecordType& type, std::size_t capacity);

  /// Calls `add(batch)` under the lock, with a batch that has room. Returns false if there is none and it may not wait.
  /// Throws Error once the queue is closed.
  template <class Add>
  [[gnu::always_inline]] bool put(Wait wait, Add&& add) {
    std::unique_lock lock(lock_);
    if (filling_ == nullptr || filling_->full() || (wait == Wait::yes && on_worker())) [[unlikely]] {
      if (!make_room(lock, wait)) return false;
    }
    add(*filling_);
    if (reader_waiting_ != nullptr) [[unlikely]]
      (*std::exchange(reader_waiting_, nullptr))();
    return true;
  }

  /// Takes no more records. `reason` is for the error that put() then throws.
  void close(const char* reason);

  /// For the job. `own_thread` tells its threads from the host's.
  void attach(std::function<bool()> own_thread);

  /// Swaps `batch` for the oldest one that has records. If there is none, returns false, and calls `wake` when there
  /// is.
  bool take(std::unique_ptr<Batch>& batch, const std::function<void()>& wake);
  void forget(const std::function<void()>& wake);

  bool ended();
  bool empty();

 private:
  static bool on_worker();
  bool make_room(std::unique_lock<SpinLock>& lock, Wait wait);

  const RecordType& type_;
  Row batch_records_;
  std::size_t most_batches_;
  alignas(64) SpinLock lock_;
  Batch* filling_ = nullptr;
  const std::function<void()>* reader_waiting_ = nullptr;
  std::deque<std::unique_ptr<Batch>> queue_;
  std::vector<std::unique_ptr<Batch>> free_;
  const char* closed_because_ = nullptr;
  std::function<bool()> own_thread_;
  int writers_waiting_ = 0;
  std::condition_variable_any room_;
};

}  // namespace millrace::detail
