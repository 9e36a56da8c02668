#pragma once

#include <millrace/engine/runtime/fault_site.hpp>

namespace millrace::detail {

/// Saves and restores one operator instance: its own state, and the variables that its function keeps.
class StateKeeper {
 public:
  bool keeps_state() const { return !kept_.empty(); }
  bool keep(KeptState state, const FaultSite& site);

  /// Once the operator is open. Returns whether it had had all its input.
  bool restore(Operator& target, const FaultSite& site);

  /// Has the operator prepare its commit, and tells `pending` how much of its input would now outlive a crash.
  void prepare_commit(Operator& target, PendingCheckpoint& pending, const Step& step, End end) const;

  /// Begins a snapshot. It is complete when advance() returns false.
  void save(Operator& target, const std::shared_ptr<PendingCheckpoint>& pending, const FaultSite& site);
  bool is_saving() const { return snapshot_.has_value(); }
  bool advance();

 private:
  static std::optional<Restored> saved_state(const FaultSite& site);

  std::vector<KeptState> kept_;
  bool is_open_ = false;
  std::optional<Snapshot> snapshot_;
};

}  // namespace millrace::detail
