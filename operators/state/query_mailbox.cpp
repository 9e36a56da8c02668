#include <millrace/operators/state/query_mailbox.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/scope_exit.hpp>

namespace millrace::detail {

std::optional<std::string> QueryMailbox::ask(KeyHash hash, const void* key, void* answer, Duration timeout) {
  std::unique_lock lock(mutex_);
  if (own_thread_ && own_thread_())
    throw Error("get() was called from one of the job's own functions, and could wait for ever. Call it elsewhere.");
  const auto question = questions_.insert(questions_.end(), {hash, key, answer});
  const ScopeExit finally([&] { questions_.erase(question); });
  if (const auto waker = wakers_.find(owner(hash)); waker != wakers_.end()) waker->second();
  changed_.wait_for(lock, std::min<Duration>(timeout, std::chrono::years(100)),
                    [&] { return question->is_answered || state_ != State::open; });
  if (question->failure) throw Error("get() has no answer: {}", *question->failure);
  if (question->is_answered) return std::nullopt;
  if (state_ == State::unopened) return "the job has not started";
  if (state_ == State::closed) return "the job, or this operator's input, has ended";
  return fmt::format("none came in {} ms, so some function may be stuck", timeout.count());
}

Node QueryMailbox::node(const char* kind, OperatorFactory make) {
  // If the job is refused, nobody must wait for it.
  const std::shared_ptr<QueryMailbox> closing(this,
                                              [self = shared_from_this()](QueryMailbox* mailbox) { mailbox->close(); });
  const auto open = [closing](bool /*has_saved_state*/) {
    const std::scoped_lock lock(closing->mutex_);
    closing->state_ = State::open;
  };
  return {.kind = kind, .make_operator = std::move(make), .prepare = open, .starts_stage = true, .serves_host = true};
}

void QueryMailbox::close() {
  const std::scoped_lock lock(mutex_);
  state_ = State::closed;
  own_thread_ = nullptr;
  changed_.notify_all();
}

void QueryMailbox::join(OperatorContext& context) {
  const std::scoped_lock lock(mutex_);
  own_thread_ = own_thread_test(context.settings());
  parallelism_ = context.parallelism();
  (wakers_[context.subtask_index()] = context.waker())();
}

void QueryMailbox::serve(const OperatorContext& context, const Answerer& answerer) {
  const std::scoped_lock lock(mutex_);
  for (Question& question : questions_) {
    if (question.is_answered || owner(question.hash) != context.subtask_index()) continue;
    try {
      answerer(question.hash, question.key, question.answer);
    } catch (const std::exception& error) {
      question.failure = error.what();
    }
    question.is_answered = true;
    changed_.notify_all();
  }
}

void QueryMailbox::leave(const OperatorContext& context) {
  const std::scoped_lock lock(mutex_);
  wakers_.erase(context.subtask_index());
}

}  // namespace millrace::detail
