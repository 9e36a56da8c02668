#pragma once

#include <millrace/engine/graph/operator_factory.hpp>
#include <millrace/engine/runtime/operator.hpp>
#include <millrace/operators/connectors/spool.hpp>

#include <mutex>

namespace millrace::detail {

template <class F>
concept PreparesCommits = requires(F& function) { function.prepare_commit(); } ||
                          requires(F& function) { function.prepare_commit(CheckpointNumber()); };

template <PreparesCommits F>
auto prepare_commit_of(F& function, [[maybe_unused]] CheckpointNumber number) {
  if constexpr (requires { function.prepare_commit(); }) {
    return function.prepare_commit();
  } else {
    return function.prepare_commit(number);
  }
}

template <class F>
using TransactionOf = decltype(prepare_commit_of(std::declval<F&>(), 0));

template <class F>
concept Commits = requires(F& function, const TransactionOf<F>& transaction) { function.commit(transaction); };

/// How a checkpoint holds a sink's transactions.
template <class Transaction>
struct SavedTransactions {
  static StateSpec state_spec() { return {{{"transactions", schema_of<std::vector<Transaction>>}}}; }
  static void save(Snapshot& snapshot, const std::vector<Transaction>& some) { snapshot.put("transactions", some); }

  /// Those of every subtask, in the order of the subtasks.
  static std::vector<Transaction> restore(const Restored& restored) {
    std::vector<Transaction> all;
    for (std::vector<Transaction>& piece : restored.all<std::vector<Transaction>>("transactions"))
      std::ranges::move(piece, std::back_inserter(all));
    return all;
  }
};

/// The ids of spooled transactions are saved as plain transactions are. The section "spools" has their bytes in the
/// same order, with a block for each piece, and an empty piece at the end of each spool.
template <class Id>
struct SavedTransactions<Spooled<Id>> {
  static StateSpec state_spec() {
    return {{{"transactions", schema_of<std::vector<Id>>}, {"spools", schema_of<std::string>}}};
  }

  static void save(Snapshot& snapshot, const std::vector<Spooled<Id>>& some) {
    std::vector<Id> ids;
    for (const auto& [id, bytes] : some) {
      ids.push_back(id);
      bytes.read([&](std::string_view piece) { snapshot.put("spools", std::string(piece)); });
      snapshot.put("spools", std::string());
    }
    snapshot.put("transactions", ids);
  }

  static std::vector<Spooled<Id>> restore(const Restored& restored) {
    std::vector<Spooled<Id>> all;
    for (auto&& id : SavedTransactions<Id>::restore(restored)) all.push_back({std::move(id)});
    std::size_t filled = 0;
    restored.for_each_section("spools", Section::Role::state, [&](const Section& section) {
      restored.for_each_piece<std::string>(section, [&](const std::string& piece) {
        all.at(filled).bytes.append(piece);
        if (piece.empty()) ++filled;
      });
    });
    if (filled != all.size()) restored.refuse("its transactions had no spool, and now have one");
    return all;
  }
};

/// Adds the two-phase commit to the operator `Sink`, whose member `function_` prepares, commits and perhaps recovers
/// transactions. Each is kept until a complete checkpoint holds it, and is then committed.
///
/// A key's transactions commit in order, even when the key moves to another instance. So after a rescale, the first
/// instance to commit does the inherited ones, while the others wait. After a restore, the first subtask does them all
/// as it starts, and no later checkpoint can complete before that.
template <class Sink>
class TwoPhaseCommit final : public Sink {
  using Sink::function_;
  using Transaction = TransactionOf<typename Sink::Function>;
  using Saved = SavedTransactions<Transaction>;

 public:
  /// The transactions that a rescale has left behind, oldest first. All instances of a sink share one of these.
  struct Inherited {
    std::mutex mutex;
    std::vector<Transaction> transactions;
  };

  template <class Argument>
  TwoPhaseCommit(OperatorContext& context, const Argument& for_sink, std::shared_ptr<Inherited> inherited)
      : Sink(context, for_sink),
        is_first_subtask_(context.subtask_index() == 0),
        has_folder_(!context.settings().checkpoints.folder.empty()),
        inherited_(std::move(inherited)) {}

  static StateSpec state_spec(const auto&... /*arguments*/) { return Saved::state_spec(); }

  void restore(const Restored& restored) override {
    follows_rescale_ = restored.is_handover();
    committed_ = follows_rescale_ ? 0 : restored.checkpoint();
    if (!follows_rescale_ && is_first_subtask_) own_ = Saved::restore(restored);
  }

  void start() override {
    if (follows_rescale_) return;
    if (is_first_subtask_) {
      const std::scoped_lock lock(inherited_->mutex);
      inherited_->transactions.clear();  // A restart goes back to before the rescale that left them.
    }
    commit_all(own_);
    if constexpr (requires { function_.recover(committed_); }) function_.recover(committed_);
  }

  /// A crash loses a transaction that is neither stored nor committed, so only earlier ones count as safe. After the
  /// last checkpoint, nothing is published unless this commit succeeds.
  CheckpointNumber prepare_commit(Checkpoint checkpoint) override {
    this->flush();
    own_.push_back(prepare_commit_of(function_, checkpoint.number));
    prepared_ = checkpoint.number;
    return checkpoint.is_last ? prepared_ : committed_;
  }

  void save(Snapshot& snapshot) override {
    if (is_closed_) return;
    std::unique_lock lock(inherited_->mutex);
    std::vector<Transaction>& inherited = inherited_->transactions;
    if (snapshot.is_handover()) return inherited.push_back(prepare_commit_of(function_, snapshot.checkpoint().number));
    // A job that only restores has no folder. Its checkpoints are built in memory and dropped, so it saves nothing.
    if (!has_folder_) return;
    if (is_first_subtask_ && !inherited.empty()) Saved::save(snapshot, inherited);
    lock.unlock();
    Saved::save(snapshot, own_);
  }

  void commit(CheckpointNumber /*safe*/) override {
    {
      const std::scoped_lock lock(inherited_->mutex);
      commit_all(inherited_->transactions);
    }
    commit_all(own_);
    committed_ = prepared_;
  }

  void close() override {
    is_closed_ = true;
    Sink::close();
  }

 private:
  void commit_all(std::vector<Transaction>& transactions) {
    // One at a time: if a commit throws, another instance must not repeat those before it.
    for (; !transactions.empty(); transactions.erase(transactions.begin()))
      function_.commit(std::as_const(transactions).front());
  }

  bool is_first_subtask_;
  bool has_folder_;
  bool follows_rescale_ = false;
  bool is_closed_ = false;
  std::shared_ptr<Inherited> inherited_;
  std::vector<Transaction> own_;
  CheckpointNumber prepared_ = 0;
  CheckpointNumber committed_ = 0;
};

}  // namespace millrace::detail
