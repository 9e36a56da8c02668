#pragma once

#include <millrace/engine/graph/operator_factory.hpp>
#include <millrace/engine/runtime/operator.hpp>

#include <mutex>

namespace millrace::detail {

/// The transactions that a rescale has left behind, oldest first. All instances of a sink share one of these.
template <class Transaction>
struct InheritedTransactions {
  std::mutex mutex;
  std::vector<Transaction> transactions;
};

/// The two-phase commit, for one instance of a sink: keeps what it has prepared until a checkpoint holds that.
///
/// A key's transactions commit in order, even when the key moves to another instance. So after a rescale, the first
/// instance to commit does the inherited ones, while the others wait. After a restore, the first subtask does them all
/// as it starts, and no later checkpoint can complete before that.
template <class Transaction>
class Transactions {
 public:
  using Inherited = std::shared_ptr<InheritedTransactions<Transaction>>;

  /// The sink's own calls.
  struct Calls {
    std::function<Transaction(CheckpointNumber)> prepare;
    std::function<void(const Transaction&)> commit;
    std::function<void(CheckpointNumber)> recover;
  };

  static StateSpec state_spec() { return {{{"transactions", schema_of<std::vector<Transaction>>}}}; }

  Transactions(const RuntimeContext& context, Inherited inherited, Calls calls)
      : is_first_subtask_(context.subtask_index() == 0), inherited_(std::move(inherited)), calls_(std::move(calls)) {}

  // Each of these does the work of the Operator's member of that name.

  void restore(const Restored& restored) {
    is_heir_ = restored.is_handover();
    committed_ = is_heir_ ? 0 : restored.checkpoint();
    if (is_heir_ || !is_first_subtask_) return;
    for (std::vector<Transaction>& piece : restored.all<std::vector<Transaction>>("transactions"))
      std::ranges::move(piece, std::back_inserter(own_));
  }

  void start() {
    if (is_heir_) return;
    if (is_first_subtask_) {
      const std::scoped_lock lock(inherited_->mutex);
      inherited_->transactions.clear();  // A restart goes back to before the rescale that left them.
    }
    commit_all(own_);
    calls_.recover(committed_);
  }

  /// A crash loses a transaction that is neither stored nor committed, so only earlier ones count as safe. After the
  /// last checkpoint, nothing is published unless this commit succeeds.
  CheckpointNumber prepare_commit(Checkpoint checkpoint) {
    own_.push_back(calls_.prepare(checkpoint.number));
    prepared_ = checkpoint.number;
    return checkpoint.is_last ? prepared_ : committed_;
  }

  void save(Snapshot& snapshot) {
    const std::scoped_lock lock(inherited_->mutex);
    std::vector<Transaction>& inherited = inherited_->transactions;
    if (snapshot.is_handover()) return inherited.push_back(calls_.prepare(snapshot.checkpoint().number));
    if (is_first_subtask_ && !inherited.empty()) snapshot.put("transactions", inherited);
    snapshot.put("transactions", own_);
  }

  void commit() {
    {
      const std::scoped_lock lock(inherited_->mutex);
      commit_all(inherited_->transactions);
    }
    commit_all(own_);
    committed_ = prepared_;
  }

 private:
  void commit_all(std::vector<Transaction>& transactions) {
    // One at a time: if a commit throws, another instance must not repeat those before it.
    for (; !transactions.empty(); transactions.erase(transactions.begin())) calls_.commit(transactions.front());
  }

  bool is_first_subtask_;
  bool is_heir_ = false;
  Inherited inherited_;
  Calls calls_;
  std::vector<Transaction> own_;
  CheckpointNumber prepared_ = 0;
  CheckpointNumber committed_ = 0;
};

}  // namespace millrace::detail
