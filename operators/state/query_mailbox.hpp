#pragma once

#include <millrace/engine/base/key.hpp>
#include <millrace/engine/graph/graph.hpp>
#include <millrace/engine/runtime/operator.hpp>

#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <mutex>

namespace millrace::detail {

/// Where the host's threads leave questions for a keyed operator. The subtask that owns the key answers between two
/// batches, so records take no lock. Threads: any.
class QueryMailbox : public std::enable_shared_from_this<QueryMailbox> {
 public:
  /// `key` and `answer` are of types that the asker and the operator both know.
  using Answerer = std::function<void(KeyHash hash, const void* key, void* answer)>;

  /// Returns once the question is answered, or else why it is not. Throws Error on one of the job's threads, or if
  /// the answer cannot be worked out, which the job survives.
  std::optional<std::string> ask(KeyHash hash, const void* key, void* answer, Duration timeout);

  /// The operator's node. It opens the mailbox as the job starts.
  Node node(const char* kind, OperatorFactory make);
  void close();

  /// For each instance of the operator: its state is ready, it may have questions waiting, and it is going.
  void join(OperatorContext& context);
  void serve(const OperatorContext& context, const Answerer& answerer);
  void leave(const OperatorContext& context);

 private:
  enum class State : std::uint8_t { unopened, open, closed };

  struct Question {
    KeyHash hash;
    const void* key;
    void* answer;
    bool is_answered = false;
    std::optional<std::string> failure{};
  };

  int owner(KeyHash hash) const { return static_cast<int>(owner_of(hash, static_cast<std::uint32_t>(parallelism_))); }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Question> questions_;
  std::map<int, std::function<void()>> wakers_;  // By subtask.
  std::function<bool()> own_thread_;
  int parallelism_ = 1;
  State state_ = State::unopened;
};

}  // namespace millrace::detail
