#include <millrace/operators/connectors/host/hand_off.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/runtime/worker.hpp>

#include <algorithm>
#include <exception>

namespace millrace::detail {
namespace {

constexpr std::size_t kBatchBytes = 96 << 10;

}  // namespace

HandOff::HandOff(const RecordType& type, std::size_t capacity)
    : type_(type),
      batch_records_(static_cast<Row>(std::max<std::size_t>(1, std::min(capacity / 4, kBatchBytes / type.size)))),
      most_batches_(std::min<std::size_t>(capacity / batch_records_, std::max<std::size_t>(4, capacity / 1024))) {
  if (capacity == 0) throw Error("a PushSource needs a capacity of 1 or more.");
}

std::shared_ptr<HandOff> HandOff::for_writers(const RecordType& type, std::size_t capacity) {
  const auto queue = std::make_shared<HandOff>(type, capacity);
  return {queue.get(), [queue, exceptions = std::uncaught_exceptions()](HandOff* /*same*/) {
            queue->close("it has no handle left", std::uncaught_exceptions() > exceptions);
          }};
}

bool HandOff::on_worker() { return Worker::current_job() != nullptr; }

bool HandOff::make_room(std::unique_lock<SpinLock>& lock, Wait wait) {
  if (wait == Wait::yes && own_thread_ && own_thread_()) {
    throw Error("push() was called from one of the job's own functions, and could wait for ever. Use try_push().");
  }
  while (true) {
    if (closed_because_ != nullptr) throw Error("cannot push a record, because {}.", closed_because_);
    if (filling_ != nullptr && !filling_->full()) return true;
    if (queue_.size() < most_batches_) break;
    if (wait == Wait::no) return false;
    ++writers_waiting_;
    room_.wait(lock);
    --writers_waiting_;
  }
  if (free_.empty()) free_.push_back(std::make_unique<Batch>(type_, batch_records_, ColumnSet{}));
  filling_ = queue_.emplace_back(std::move(free_.back())).get();
  free_.pop_back();
  return true;
}

void HandOff::close(const char* reason, bool is_broken) {
  if (home_.load().is_inherited()) return;
  const std::scoped_lock lock(lock_);
  if (closed_because_ != nullptr) return;
  closed_because_ = reason;
  is_broken_ = is_broken;
  filling_ = nullptr;
  if (reader_waiting_ != nullptr) (*std::exchange(reader_waiting_, nullptr))();
  room_.notify_all();
}

void HandOff::add_reader() {
  if (!has_reader_.exchange(true)) return;
  throw Error(
      "a PushSource is given to from_source() twice, so each stream would get only some of its records. Call "
      "from_source() once, and use its stream twice.");
}

void HandOff::attach(std::function<bool()> own_thread) {
  const std::scoped_lock lock(lock_);
  own_thread_ = std::move(own_thread);
}

bool HandOff::take(std::unique_ptr<Batch>& batch, const std::function<void()>& wake) {
  if (batch) batch->clear();
  std::unique_lock lock(lock_);
  if (batch) free_.push_back(std::move(batch));
  if (queue_.empty()) {
    reader_waiting_ = &wake;
    return false;
  }
  batch = std::move(queue_.front());
  queue_.pop_front();
  if (queue_.empty()) filling_ = nullptr;
  // Waking a writer for each free batch would have it sleep again at once.
  const bool wake_writers = writers_waiting_ > 0 && queue_.size() <= most_batches_ / 2;
  lock.unlock();
  if (wake_writers) room_.notify_all();
  return true;
}

void HandOff::forget(const std::function<void()>& wake) {
  const std::scoped_lock lock(lock_);
  if (reader_waiting_ == &wake) reader_waiting_ = nullptr;
}

bool HandOff::ended() {
  const std::scoped_lock lock(lock_);
  if (closed_because_ == nullptr || !queue_.empty()) return false;
  if (!is_broken_) return true;
  throw Error(
      "an exception destroyed the last handle of its PushSource, so the input is incomplete. Handle that exception, or "
      "call close() where the input is whole.");
}

}  // namespace millrace::detail
