#include <millrace/operators/connectors/host/push_source.hpp>

#include <millrace/engine/base/scope_exit.hpp>
#include <millrace/engine/runtime/operator.hpp>

namespace millrace::detail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::nanoseconds kPouringInterval{500};
constexpr std::chrono::microseconds kGatherTime{40};
constexpr const char* kJobEnded = "its job has ended or is ending";

/// What the subtasks share. The current batch is cut into turns, so that a costly function runs in parallel.
struct SharedInput {
  explicit SharedInput(std::shared_ptr<HandOff> source) : queue(std::move(source)) { queue->add_reader(); }
  SharedInput(const SharedInput&) = delete;
  SharedInput& operator=(const SharedInput&) = delete;

  ~SharedInput() {
    queue->close(kJobEnded);  // Also if the job never starts.
    queue->remove_reader();
  }

  bool used_up() const { return rest.empty(); }

  /// Each batch costs the pushing thread a few cache misses. When records pour in, the next one is given time to fill.
  void note_batch() {
    const Clock::time_point now = Clock::now();
    const bool pouring = now - std::exchange(last_taken, now) < batch->size() * kPouringInterval && batch->size() >= 8;
    gather_until = pouring && !batch->full() ? now + kGatherTime : Clock::time_point{};
  }

  Clock::time_point last_taken;
  Clock::time_point gather_until;
  std::shared_ptr<HandOff> queue;
  std::unique_ptr<Batch> batch;
  Selection rest;
};

class PushedRecords final : public Source {
 public:
  PushedRecords(OperatorContext& context, std::shared_ptr<SharedInput> input)
      : context_(context), input_(std::move(input)), queue_(*input_->queue), wake_(context.waker()) {
    queue_.attach(own_thread_test(context.settings()));
  }

  Taken take(Row records) override {
    SharedInput& input = *input_;
    if (input.used_up()) {
      if (should_let_gather()) return Taken::nothing;
      if (!queue_.take(input.batch, wake_)) return queue_.ended() ? Taken::end : Taken::nothing;
      input.note_batch();
      input.rest = input.batch->all();
    }
    Batch& batch = *input.batch;
    if (!turn_) turn_ = std::make_unique<Batch>(batch.type(), batch.capacity(), ColumnSet{});
    if (input.rest.rows.size() == batch.size() && batch.size() <= records) {
      std::swap(turn_, input.batch);
      input.rest = {};
      return Taken::some;
    }
    Selection rest = input.rest;
    Selection piece = take_front(rest, records);
    turn_->append(batch, piece, Transfer::move);
    // What did not fit lies just before the rest.
    input.rest = {input.rest.rows.last(piece.rows.size() + rest.rows.size()),
                  input.rest.ticks.last(piece.ticks.size() + rest.ticks.size())};
    return Taken::some;
  }

  void emit() override {
    const ScopeExit finally([this] { turn_->clear(); });
    context_.outlet().pass(*turn_);
  }

  bool endless() override { return true; }

  bool wind_down() override {
    queue_.close(kJobEnded);
    return !input_->used_up() || !queue_.ended();
  }

  void close() override {
    queue_.forget(wake_);
    if (!context_.has_successor()) queue_.close(kJobEnded);
  }

  std::optional<std::string_view> why_no_replay() override { return "Read files or Kafka"; }

 private:
  bool should_let_gather() {
    if (Clock::now() >= input_->gather_until) return false;
    context_.wake_at(input_->gather_until);
    return true;
  }

  OperatorContext& context_;
  std::shared_ptr<SharedInput> input_;
  HandOff& queue_;
  std::function<void()> wake_;
  std::unique_ptr<Batch> turn_;
};

/// A job whose checkpoint says that it has finished reads nothing, so it must accept nothing.
void close_unread(HandOff& queue) {
  queue.close("the checkpoint is of a job that has finished. Use another folder, or end jobs with stop()");
  if (queue.ended()) return;
  throw Error("records have been pushed, and the checkpoint is of a job that has finished. Use another folder.");
}

}  // namespace

Node push_source_node(const std::shared_ptr<HandOff>& queue) {
  return {.kind = "from_source",
          .make_operator = OperatorFactory([input = std::make_shared<SharedInput>(queue)](OperatorContext& context) {
            return std::make_unique<PushedRecords>(context, input);
          }),
          .prepare = [queue](bool /*has_saved_state*/) { queue->settle_here(); },
          .serves_host = true,
          .elsewhere = [queue] { close_unread(*queue); },
          .source = {.endless = [] { return true; }}};
}

}  // namespace millrace::detail
