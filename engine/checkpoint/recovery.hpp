#pragma once

#include <millrace/engine/checkpoint/catalog.hpp>
#include <millrace/engine/checkpoint/pending_checkpoint.hpp>
#include <millrace/engine/checkpoint/restored.hpp>

namespace millrace::detail {

/// The state that a deployment starts from, matched with its operators. Nodes are named by Step::id.
///
/// Threads: any.
class Recovery {
 public:
  /// What to leave behind.
  struct Choices {
    std::vector<std::string> discarded{};
    bool resets_watermark = false;
    bool is_published = false;  ///< Of a job that had finished: its sinks have nothing left to do.

    MILLRACE_SAVED_FIELDS(Choices, discarded, resets_watermark, is_published)
  };

  /// From a checkpoint. Throws StateMismatch if the job has changed in a way that its state cannot follow.
  Recovery(const Catalog& catalog, Manifest manifest, const BlockStore& store, Choices choices);

  /// From the instances that a rescale replaces.
  explicit Recovery(PendingCheckpoint& handover);

  bool has_state(NodeId node) const;

  /// Whether the job had finished, and the node is not even to be opened.
  bool is_spent(const Step& step) const;

  /// For a node that is_spent(). Throws Error if its input has changed, since to do nothing would leave the output
  /// stale.
  void require_same_input(const Step& step) const;

  /// Nothing if the node starts afresh. Ask again when its function has declared state, which may have given it an id.
  std::optional<Restored> restore(const Step& step, int subtask);

  /// Once every operator is open. Throws StateMismatch if some state has found no taker.
  void require_all_taken() const;

  /// Whether every stateful operator has its state, and nothing was left behind.
  bool is_exact() const { return is_exact_; }

 private:
  void match(NodeId node);
  void require_same_job() const;
  std::optional<std::string> difference(NodeId node, const SavedOperator& saved) const;
  const SavedOperator* find(const SavedOperator& heading) const;
  bool is_discarded(const SavedOperator& saved) const;

  const Catalog* catalog_ = nullptr;  // Null in a rescale.
  Manifest manifest_;
  const BlockStore& store_;
  Choices choices_;
  mutable std::mutex mutex_;
  std::vector<const SavedOperator*> by_node_;
  bool is_exact_ = true;
};

/// All that another process needs to make the same Recovery.
struct Resumption {
  std::string path;
  std::uint64_t identity = 0;
  Recovery::Choices choices;

  MILLRACE_SAVED_FIELDS(Resumption, path, identity, choices)
};

}  // namespace millrace::detail
