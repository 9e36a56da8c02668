#include <millrace/operators/connectors/host/result_queue.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/runtime/worker.hpp>
#include <millrace/operators/connectors/publication_record.hpp>

#include <thread>

namespace millrace::detail {
namespace {

constexpr std::size_t kMostQueuedBytes = 1 << 20;
constexpr std::size_t kBytesPerEntry = 256;
constexpr int kTriesBeforeSleeping = 64;

}  // namespace

class ResultQueue::Sink final : public Operator {
 public:
  Sink(OperatorContext& context, std::shared_ptr<ResultQueue> queue, const Saving& saving)
      : context_(context),
        queue_(std::move(queue)),
        saving_(saving),
        all_taken_(context.settings(), "pulled", context.operator_name()) {
    const std::scoped_lock lock(queue_->lock_);
    queue_->own_thread_ = own_thread_test(context.settings());
    queue_->on_all_taken_ = [record = all_taken_]() mutable { record.set(1); };
  }

  void process(Batch& batch) override {
    if (std::exchange(were_all_taken_, false)) all_taken_.set(0);
    for (Selection rest{batch.all().rows}; !rest.empty();) {
      auto piece = std::make_unique<Batch>(batch.type(), static_cast<Row>(rest.rows.size()), ColumnSet{});
      piece->append(batch, rest, Transfer::move);
      queue_->put({std::move(piece), latest_checkpoint_}, context_);
    }
  }

  /// Records are safe once they have been taken.
  CheckpointNumber prepare_commit(Checkpoint checkpoint) override {
    latest_checkpoint_ = checkpoint.number;
    const std::scoped_lock lock(queue_->lock_);
    return queue_->has_record() ? queue_->current_after_ : checkpoint.number;
  }

  /// With a restart still possible, the stream is not over until the job is.
  void finish() override {
    if (context_.settings().checkpoints.restarts.limit == 0) queue_->end(State::complete);
  }

  void save(Snapshot& snapshot) override {
    Encoder records;
    std::uint64_t count = 0;
    const auto write_from = [&](Batch* batch, Row first) {
      for (Row row = first; batch != nullptr && row < batch->size(); ++row, ++count)
        saving_.write(records, *batch, row);
    };
    {
      const std::scoped_lock lock(queue_->lock_);
      write_from(queue_->current_.get(), queue_->next_row_);
      for (const Entry& entry : queue_->queue_) write_from(entry.batch.get(), 0);
    }
    if (count == 0) return;
    Encoder all;
    all.write_count(count);
    all.write(records.bytes());
    snapshot.put_encoded({.name = "records", .schema = saving_.schema()}, all.bytes());
  }

  void restore(const Restored& restored) override {
    restored.for_each_section("records", Section::Role::state, [&](const Section& section) {
      restored.read(section, saving_.schema(), true, [&](Decoder& in, std::uint64_t /*values*/) {
        restored_ = std::make_unique<Batch>(saving_.type, static_cast<Row>(in.read_count()), ColumnSet{});
        while (restored_->size() < restored_->capacity()) saving_.read(in, *restored_);
      });
    });
  }

  /// Empties the queue, since after a restart its records will be produced again.
  void start() override {
    were_all_taken_ = all_taken_.highest() > 0;
    if (were_all_taken_) restored_.reset();
    const std::scoped_lock lock(queue_->lock_);
    queue_->queue_.clear();
    queue_->queued_bytes_ = 0;
    queue_->current_ = std::move(restored_);
    queue_->next_row_ = 0;
    queue_->changed_.notify_all();
  }

  void close() override {
    if (context_.has_successor()) return;
    queue_->end(context_.cursor().halted() ? State::broken : State::complete);
  }

 private:
  OperatorContext& context_;
  std::shared_ptr<ResultQueue> queue_;
  Saving saving_;
  std::unique_ptr<Batch> restored_;
  PublicationRecord all_taken_;  // Results may still be taken after the job's last checkpoint, which holds them.
  bool were_all_taken_ = false;
  CheckpointNumber latest_checkpoint_ = 0;
};

Node ResultQueue::node(const Saving& saving) {
  // If the job is refused, or never started, its readers must not wait for ever.
  const std::shared_ptr<ResultQueue> ending(
      this, [self = shared_from_this()](ResultQueue* queue) { queue->end(State::broken); });
  return {.kind = "pull",
          .make_operator = OperatorFactory(
              [ending, saving](OperatorContext& context) { return std::make_unique<Sink>(context, ending, saving); },
              StateSpec{{{"records", saving.schema}}}),
          .width = Width::exactly_one,
          .prepare = [ending](bool /*has_saved_state*/) { ending->home_ = HomeProcess::current(); },
          .elsewhere = [ending] { ending->end(State::complete); },
          .sink = {.needs_reader = true, .is_result = true}};
}

std::shared_ptr<ResultQueue> ResultQueue::for_readers() {
  return {this, [self = shared_from_this()](ResultQueue* queue) {
            if (queue->home_.load().is_inherited()) return;
            const std::scoped_lock lock(queue->lock_);
            queue->has_readers_ = false;
            queue->note_if_all_taken();
            queue->changed_.notify_all();
          }};
}

void ResultQueue::put(Entry entry, OperatorContext& context) {
  std::unique_lock lock(lock_);
  if (queued_bytes_ >= kMostQueuedBytes) {
    context.before_blocking();
    const auto has_room = [this] { return queued_bytes_ <= kMostQueuedBytes / 2; };
    changed_.wait(lock, context.cancel_token(), [&] { return has_room() || !has_readers_; });
    if (context.cancel_token().stop_requested()) return;
    if (!has_room())
      throw Error("it is full, and its last Pulled handle has been destroyed. Read to the end, or cancel the job.");
  }
  queued_bytes_ += entry.bytes = kBytesPerEntry + entry.batch->footprint();
  queue_.push_back(std::move(entry));
  changed_.notify_all();
}

bool ResultQueue::on_worker() { return Worker::current_job() != nullptr; }

bool ResultQueue::has_record() {
  while (!current_ || next_row_ == current_->size()) {
    if (queue_.empty()) return false;
    current_ = std::move(queue_.front().batch);
    current_after_ = queue_.front().after;
    next_row_ = 0;
    queued_bytes_ -= queue_.front().bytes;
    queue_.pop_front();
    if (queued_bytes_ <= kMostQueuedBytes / 2) changed_.notify_all();
  }
  return true;
}

bool ResultQueue::await_record(std::unique_lock<SpinLock>& lock, bool wait) {
  if (wait && own_thread_ && own_thread_())
    throw Error("next() was called from one of the job's own functions, and could wait for ever. Use try_next().");
  // Sleeping and being woken for each batch would cost more than reading it.
  for (int tries = 0; wait && tries < kTriesBeforeSleeping && !has_record() && state_ == State::open; ++tries) {
    lock.unlock();
    std::this_thread::yield();
    lock.lock();
  }
  if (wait) changed_.wait(lock, [this] { return has_record() || state_ != State::open; });
  if (has_record()) return true;
  require_unbroken();
  note_if_all_taken();
  return false;
}

void ResultQueue::note_if_all_taken() try {
  if (state_ == State::complete && !has_record() && on_all_taken_) std::exchange(on_all_taken_, nullptr)();
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): at worst, another run gives the last results again
}

void ResultQueue::require_unbroken() const {
  if (state_ == State::broken) throw Error("the job failed, was cancelled or never ran. Its wait() says which.");
}

void ResultQueue::end(State state) {
  const std::scoped_lock lock(lock_);
  if (state_ == State::open) state_ = state;
  changed_.notify_all();
}

bool ResultQueue::ended() {
  home_.load().require("ended()");
  const std::scoped_lock lock(lock_);
  if (has_record()) return false;
  require_unbroken();
  return state_ == State::complete;
}

}  // namespace millrace::detail
