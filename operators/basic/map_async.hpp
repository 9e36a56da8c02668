#pragma once

#include <millrace/operators/basic/async_calls.hpp>
#include <millrace/operators/basic/function.hpp>

#include <optional>

namespace millrace {
namespace detail {

template <class T>
struct AsyncCallFor final : AsyncCall {
  std::optional<T> value;
};

}  // namespace detail

/// Where the answer to one call goes. Any thread may use it, or a copy, at any time. The first answer stands.
template <class T>
class AsyncResult {
 public:
  explicit AsyncResult(std::shared_ptr<detail::AsyncCallFor<T>> call) : call_(std::move(call)) {}

  /// Gives the answer, from any thread. Only the first of this and fail() counts.
  void complete(T value) const {
    if (!call_->claim()) return;
    call_->value.emplace(std::move(value));
    call_->announce();
  }

  /// Fails the job.
  void fail(std::exception_ptr error) const { call_->fail(std::move(error)); }

  /// For a client that blocks: runs `task()` on a thread of the operator's pool, and completes with what it returns.
  /// Tasks run concurrently, and the job does not end before those that have begun.
  template <class Task>
  void run(Task task) const {
    detail::AsyncCall::run(
        call_, [self = *this, held = std::make_shared<Task>(std::move(task))] { self.complete((*held)()); });
  }

 private:
  std::shared_ptr<detail::AsyncCallFor<T>> call_;
};

namespace detail {

/// Starts a call for each record, and emits the answers in the order of the records.
template <class In, class Out, class F>
class MapAsync final : public FunctionOperator<F> {
 public:
  template <class Make>
  MapAsync(OperatorContext& context, const Make& make, const AsyncOptions& options)
      : FunctionOperator<F>(context, make), calls_(context, options) {}

  void process(Batch& batch) override {
    const auto start_calls = [&](Row begin, Row end) {
      for (Row row = begin; row < end; ++row) start_call(batch.storage<In>()[row], batch.columns.metadata_of(row), row);
    };
    for_each_stretch(batch, start_calls, [this](const Tick& tick) { calls_.add(tick); });
    emit_answers();
  }

  void on_wake() override { emit_answers(); }

  void flush() override {
    await_while([this] { return !calls_.empty(); });
  }

  /// A checkpoint that stores state holds the open calls, and need not wait for them.
  CheckpointNumber prepare_commit(Checkpoint checkpoint) override {
    if (!this->context_.stores_checkpoints()) flush();
    return checkpoint.number;
  }

  void close() override {
    calls_.abandon();
    FunctionOperator<F>::close();
  }

  static StateSpec state_spec(const auto&... /*arguments*/) { return {{{"calls", schema_of<SavedCalls>}}}; }
  void save(Snapshot& snapshot) override { calls_.save(snapshot, schema_of<SavedCalls>()); }

  void restore(const Restored& restored) override {
    calls_.restore(restored);
    restored.inherit<SavedCalls>("calls", [this](SavedCalls&& calls) { restored_ = std::move(calls); });
  }

  void start() override {
    calls_.start();
    for (SavedCall<In>& saved : std::exchange(restored_, {})) {
      start_call(saved.input, saved.label, Cursor::kNoRow);
      for (const Tick& tick : saved.ticks_after) calls_.add(tick);
    }
  }

 private:
  using SavedCalls = std::vector<SavedCall<In>>;

  void start_call(In& input, const RowMetadata& metadata, Row row) {
    await_while([this] { return calls_.full(); });
    auto call = std::make_shared<AsyncCallFor<Out>>();
    if (this->context_.stores_checkpoints()) call->input = to_bytes(input);
    calls_.add(call, metadata);
    this->context_.cursor().row = row;
    consume(this->function_, input, AsyncResult<Out>(std::move(call)));
    calls_.await_newest();
  }

  template <class Condition>
  void await_while(Condition condition) {
    for (emit_answers(); condition(); emit_answers()) calls_.await_oldest();
  }

  void emit_answers() {
    Outlet& out = this->context_.outlet();
    while (const std::shared_ptr<AsyncCall> call = calls_.pop_answered()) {
      this->context_.cursor().emit_as(call->metadata);
      out.emit<Out>(*std::move(static_cast<AsyncCallFor<Out>&>(*call).value));
      for (const Tick& tick : call->ticks_after) calls_.pass(tick);
    }
  }

  AsyncCalls calls_;
  SavedCalls restored_;
};

}  // namespace detail
}  // namespace millrace
