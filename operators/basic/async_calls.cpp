#include <millrace/operators/basic/async_calls.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/time/saved_time.hpp>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include <condition_variable>
#include <mutex>
#include <thread>

namespace millrace::detail {

using Clock = std::chrono::steady_clock;

/// The way back to the operator. Calls keep it alive, since an answer may come after the job has ended.
class AsyncHub {
 public:
  AsyncHub(std::function<void()> wake, std::size_t most_threads)
      : wake_(std::move(wake)), most_threads_(most_threads) {}

  void announce() {
    const std::scoped_lock lock(mutex_);
    if (wake_) wake_();
    answered_.notify_all();
  }

  void await(const AsyncCall& call, const std::stop_token& interrupt) {
    std::unique_lock lock(mutex_);
    answered_.wait_until(lock, interrupt, call.deadline, [&] { return call.answered.load(); });
  }

  /// The pool grows to one thread for each task that is running.
  void post(std::function<void()> task) {
    const std::scoped_lock lock(mutex_);
    if (!pool_) return;
    if (++tasks_ > threads_.size() && threads_.size() < most_threads_)
      threads_.emplace_back([&pool = *pool_] { pool.events.run(); });
    boost::asio::post(pool_->events, [this, task = std::move(task)] {
      task();
      --tasks_;
    });
  }

  void shut_down() {
    std::unique_lock lock(mutex_);
    wake_ = nullptr;
    const std::unique_ptr<Pool> pool = std::move(pool_);
    const std::vector<std::jthread> threads = std::move(threads_);
    lock.unlock();
    if (pool) pool->events.stop();
  }

 private:
  struct Pool {
    boost::asio::io_context events;
    boost::asio::executor_work_guard<boost::asio::io_context::executor_type> keep_running{events.get_executor()};
  };

  std::mutex mutex_;
  std::condition_variable_any answered_;
  std::function<void()> wake_;
  std::size_t most_threads_;
  std::atomic<std::size_t> tasks_{0};
  std::unique_ptr<Pool> pool_ = std::make_unique<Pool>();
  std::vector<std::jthread> threads_;
};

void AsyncCall::announce() {
  answered = true;
  if (is_awaited) hub->announce();
}

void AsyncCall::fail(std::exception_ptr failure) {
  if (!claim()) return;
  error = failure ? std::move(failure) : std::make_exception_ptr(Error("a call failed, and gave no reason."));
  announce();
}

void AsyncCall::run(const std::shared_ptr<AsyncCall>& call, std::function<void()> task) {
  call->hub->post([call, task = std::move(task)] {
    try {
      task();
    } catch (...) {
      call->fail(std::current_exception());
    }
  });
}

AsyncCalls::AsyncCalls(OperatorContext& context, const AsyncOptions& options)
    : context_(context), options_(options), hub_(std::make_shared<AsyncHub>(context.waker(), options.capacity)) {}

void AsyncCalls::add(std::shared_ptr<AsyncCall> call, RowMetadata metadata) {
  call->hub = hub_;
  call->number = ++started_;
  call->metadata = metadata;
  calls_.push_back(std::move(call));
}

void AsyncCalls::await_newest() {
  AsyncCall& call = *calls_.back();
  if (call.answered) return;
  call.deadline = Clock::now() + std::min<std::chrono::milliseconds>(options_.timeout, std::chrono::years(100));
  call.is_awaited = true;
}

void AsyncCalls::add(const Tick& tick) { calls_.empty() ? pass(tick) : calls_.back()->ticks_after.push_back(tick); }

void AsyncCalls::pass(const Tick& tick) {
  if (tick.kind == Tick::Kind::watermark) watermark_ = std::max(watermark_, tick.value);
  context_.emit_tick(tick.kind, tick.value);
}

void AsyncCalls::save(Snapshot& snapshot, Schema schema) const {
  save_watermark(snapshot, watermark_);
  if (calls_.empty()) return;
  Encoder all;
  all.write_count(calls_.size());
  for (const std::shared_ptr<AsyncCall>& call : calls_) {
    encode(all, call->metadata);
    encode(all, call->ticks_after);
    all.write(call->input);
  }
  snapshot.put_encoded({.name = "calls", .schema = std::move(schema)}, all.bytes());
}

void AsyncCalls::restore(const Restored& restored) { watermark_ = restore_watermark(restored); }

void AsyncCalls::start() {
  if (watermark_ != kStartOfTime) context_.emit_tick(Tick::Kind::watermark, watermark_);
}

std::shared_ptr<AsyncCall> AsyncCalls::pop_answered() {
  if (calls_.empty()) return nullptr;
  const AsyncCall& oldest = *calls_.front();
  const bool answered = oldest.answered;
  if (!answered && Clock::now() < oldest.deadline) {
    context_.wake_at(oldest.deadline);
    return nullptr;
  }
  if (!answered || oldest.error) {
    context_.async().blame_input_record(oldest.number);
    if (answered) std::rethrow_exception(oldest.error);
    throw Error("its call got no answer within {} ms. Check the service, or raise the timeout.",
                options_.timeout.count());
  }
  std::shared_ptr<AsyncCall> call = std::move(calls_.front());
  calls_.pop_front();
  return call;
}

void AsyncCalls::await_oldest() {
  context_.outlet().flush();
  context_.async().pause_output();
  hub_->await(*calls_.front(), context_.cancel_token());
  context_.cursor().check_running();
}

void AsyncCalls::abandon() { hub_->shut_down(); }

}  // namespace millrace::detail
