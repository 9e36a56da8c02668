#pragma once

#include <millrace/engine/checkpoint/block_store.hpp>
#include <millrace/engine/checkpoint/checkpoint.hpp>

#include <functional>
#include <memory>

namespace millrace::detail {

/// A checkpoint that is being taken, or the state that a rescale hands over. Nodes are named by Step::id.
///
/// Threads: any.
class PendingCheckpoint {
 public:
  struct Purpose {
    Checkpoint checkpoint;     ///< A rescale has a number too, for the transactions that it makes sinks prepare.
    bool needs_keys = true;    ///< False if no job will go on from it.
    std::vector<int> heirs{};  ///< For a rescale: each node's new parallelism.

    MILLRACE_SAVED_FIELDS(Purpose, checkpoint, needs_keys, heirs)
  };

  /// `store` is null if the job stores no state. The operators then prepare and commit, but do not save.
  PendingCheckpoint(std::shared_ptr<BlockStore> store, std::size_t nodes, Purpose purpose)
      : store_(std::move(store)),
        purpose_(std::move(purpose)),
        operators_(nodes),
        safety_(nodes, Safety{purpose_.checkpoint.number}) {}

  const Purpose& purpose() const { return purpose_; }
  bool is_handover() const { return !purpose_.heirs.empty(); }
  bool has_store() const { return store_ != nullptr; }
  BlockStore& store() { return *store_; }

  /// Adds one subtask's blocks to the node's section of that name and schema.
  void add(std::size_t node, Section section);
  void count_subtask(std::size_t node, bool ended);
  std::uint32_t subtasks_counted(std::size_t node) const;

  /// Call it for each of the node's subtasks. The least safe one counts.
  void note_safety(std::size_t node, Safety safety);
  std::vector<Safety> safety_by_node() const;

  void before_completing(std::function<void()> action);
  void keep_alive(std::shared_ptr<void> value);

  /// Once every subtask is done. Runs the actions, and gives each node's sections and counts.
  std::vector<SavedOperator> finish();

 private:
  std::shared_ptr<BlockStore> store_;
  Purpose purpose_;
  mutable std::mutex mutex_;
  std::vector<SavedOperator> operators_;
  std::vector<Safety> safety_;
  std::vector<std::function<void()>> actions_;
  std::vector<std::shared_ptr<void>> kept_alive_;
};

}  // namespace millrace::detail
