#pragma once

#include <millrace/engine/checkpoint/manifest.hpp>
#include <millrace/engine/graph/plan.hpp>

#include <mutex>

namespace millrace::detail {

/// Gives each operator that has state the id by which checkpoints know it. Nodes are named by Step::id.
///
/// One without a uid goes by its kind, numbered if there are several. So stateless operators can come and go. One whose
/// function declares its only state goes by its kind and that state's name.
class Catalog {
 public:
  /// The graph must outlive the catalog.
  explicit Catalog(const Graph& graph);

  std::size_t nodes() const { return headings_.size(); }
  const StateSpec* spec(NodeId node) const { return graph_.nodes[node].make_operator.state(); }

  /// All but the state itself. The id is empty if the node has none. Any thread may call this and the next.
  SavedOperator heading(NodeId node) const;

  /// Gives the node an id if it lacks one. Throws Error if another has that.
  void note_kept(NodeId node, const std::string& state_name);

  /// Whether another operator differs from this one in nothing that a checkpoint records.
  bool has_twin(NodeId node) const;

  /// Twins are known by their order alone, and so only within one graph in one build. This stands for both. It is 0 if
  /// there are no twins.
  std::uint64_t program() const { return program_; }

 private:
  bool has_data(NodeId node) const { return spec(node) != nullptr && !spec(node)->sections.empty(); }
  NodeId principal(NodeId node) const { return graph_.nodes[node].owner.value_or(node); }
  void assign_ids();
  void find_upstream();
  std::uint64_t fingerprint() const;

  const Graph& graph_;
  std::vector<SavedOperator> headings_;
  mutable std::mutex mutex_;
  std::uint64_t program_ = 0;
};

}  // namespace millrace::detail
