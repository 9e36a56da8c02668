#pragma once

#include <millrace/engine/base/spin_lock.hpp>
#include <millrace/engine/batch/record_type.hpp>
#include <millrace/engine/io/fork.hpp>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace millrace::detail {

/// A bounded queue of records from the host program's threads to a source's subtasks, in batches.
class HandOff : public std::enable_shared_from_this<HandOff> {
 public:
  enum class Wait : std::uint8_t { yes, no };

  HandOff(const RecordType& type, std::size_t capacity);

  /// A new queue, as its writers share it. When the last of them goes, the input ends; or, if an exception is what
  /// destroys that one, the input is broken.
  static std::shared_ptr<HandOff> for_writers(const RecordType& type, std::size_t capacity);

  /// Calls `add(batch)` under the lock, with a batch that has room. Returns false if there is none and it may not wait.
  /// Throws Error once the queue is closed.
  template <class Add>
  [[gnu::always_inline]] bool put(Wait wait, Add&& add) {
    home_.load(std::memory_order_relaxed).require("push()");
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
  void close(const char* reason) { close(reason, false); }

  /// The job's source calls these when it is made and destroyed. add_reader() throws Error if there is a reader
  /// already.
  void add_reader();
  void remove_reader() { has_reader_ = false; }

  /// Makes the calling process the one that may use the queue, as the job starts. This matters after a fork().
  void settle_here() { home_ = HomeProcess::current(); }

  /// `own_thread` tells the job's threads from the host's.
  void attach(std::function<bool()> own_thread);

  /// Swaps `batch` for the oldest one that has records. If there is none, returns false, and calls `wake` when there
  /// is.
  bool take(std::unique_ptr<Batch>& batch, const std::function<void()>& wake);
  void forget(const std::function<void()>& wake);

  /// Whether it is closed and empty. Throws Error then, if the input is broken.
  bool ended();

 private:
  static bool on_worker();
  void close(const char* reason, bool is_broken);
  bool make_room(std::unique_lock<SpinLock>& lock, Wait wait);

  const RecordType& type_;
  Row batch_records_;
  std::size_t most_batches_;
  std::atomic<HomeProcess> home_;
  std::atomic<bool> has_reader_ = false;
  alignas(64) SpinLock lock_;
  Batch* filling_ = nullptr;
  const std::function<void()>* reader_waiting_ = nullptr;
  std::deque<std::unique_ptr<Batch>> queue_;
  std::vector<std::unique_ptr<Batch>> free_;
  const char* closed_because_ = nullptr;
  bool is_broken_ = false;
  std::function<bool()> own_thread_;
  int writers_waiting_ = 0;
  std::condition_variable_any room_;
};

}  // namespace millrace::detail
