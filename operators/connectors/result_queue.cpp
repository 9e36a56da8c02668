#include <millrace/operators/connectors/result_queue.hpp>

#include <millrace/engine/core/error.hpp>

namespace millrace::detail {
namespace {

constexpr std::size_t kMostQueuedBytes = 1 << 20;
constexpr std::size_t kBytesPerEntry = 256;

}  // namespace

class ResultQueue::Sink final : public Operator {
 public:
  Sink(OperatorContext& context, std::shared_ptr<ResultQueue> queue) : context_(context), queue_(std::move(queue)) {
    const std::lock_guard lock(queue_->mutex_);
    queue_->own_thread_ = context.own_thread_test();
  }

  void process(Batch& batch) override {
    for (Selection rest{batch.all().rows}; !rest.empty();) {
      auto piece = std::make_unique<Batch>(batch.type(), static_cast<Row>(rest.rows.size()), ColumnSet{});
      piece->append(batch, rest, Transfer::move);
      queue_->put({std::move(piece), nullptr}, context_);
    }
  }

  void flush(const Receipt& receipt) override {
    if (receipt) queue_->put({nullptr, receipt}, context_);
  }

  void close() override {
    queue_->end(context_.cursor().halted() ? State::broken : State::complete);
    if (!queue_->ended()) context_.hold_back();
  }

 private:
  OperatorContext& context_;
  std::shared_ptr<ResultQueue> queue_;
};

Node ResultQueue::node() {
  // If the job is refused, or never started, its readers must not wait for ever.
  const std::shared_ptr<ResultQueue> ending(
      this, [self = shared_from_this()](ResultQueue* queue) { queue->end(State::broken); });
  return {.kind = "pull",
          .make_operator = [ending](OperatorContext& context) { return std::make_unique<Sink>(context, ending); },
          .width = Width::exactly_one,
          .needs_reader = true};
}

void ResultQueue::put(Entry entry, OperatorContext& context) {
  std::unique_lock lock(mutex_);
  if (queued_bytes_ >= kMostQueuedBytes) {
    context.before_blocking();
    if (!changed_.wait(lock, context.cancel_token(), [this] { return queued_bytes_ <= kMostQueuedBytes / 2; })) return;
  }
  queued_bytes_ += entry.bytes = kBytesPerEntry + (entry.batch ? entry.batch->footprint() : 0);
  queue_.push_back(std::move(entry));
  changed_.notify_all();
}

bool ResultQueue::has_record() {
  while (!current_ || next_row_ == current_->size()) {
    if (queue_.empty()) return false;
    current_ = std::move(queue_.front().batch);
    next_row_ = 0;
    queued_bytes_ -= queue_.front().bytes;
    queue_.pop_front();
    if (queued_bytes_ <= kMostQueuedBytes / 2) changed_.notify_all();
  }
  return true;
}

bool ResultQueue::await_record(std::unique_lock<std::mutex>& lock, bool wait) {
  if (wait && own_thread_ && own_thread_())
    throw Error("next() was called from one of the job's own functions, and could wait for ever. Use try_next().");
  if (wait) changed_.wait(lock, [this] { return has_record() || state_ != State::open; });
  if (has_record()) return true;
  if (state_ == State::broken) throw Error("the job failed, was cancelled or never ran. Its wait() says which.");
  return false;
}

void ResultQueue::end(State state) {
  const std::lock_guard lock(mutex_);
  if (state_ == State::open) state_ = state;
  changed_.notify_all();
}

bool ResultQueue::ended() {
  const std::lock_guard lock(mutex_);
  return !has_record() && state_ != State::open;
}

}  // namespace millrace::detail
