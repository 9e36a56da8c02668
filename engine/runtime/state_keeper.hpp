#pragma once

#include <millrace/engine/graph/plan.hpp>
#include <millrace/engine/runtime/directives.hpp>
#include <millrace/engine/runtime/operator.hpp>

namespace millrace::detail {

/// Saves and restores one operator instance: its own state, and the variables that its function keeps.
class StateKeeper {
 public:
  /// Where the instance is.
  struct Site {
    const Step& step;
    int subtask;
    const Directives& directives;
  };

  bool keeps_state() const { return !kept_.empty(); }
  bool keep(KeptState state, const Site& site);

  /// Once the operator is open. Returns whether it had had all its input.
  bool restore(Operator& target, const Site& site);

  /// Begins a snapshot. It is complete when advance() returns false.
  void save(Operator& target, const std::shared_ptr<PendingCheckpoint>& pending, const Site& site);
  bool is_saving() const { return snapshot_.has_value(); }
  bool advance();

 private:
  static std::optional<Restored> saved_state(const Site& site);

  std::vector<KeptState> kept_;
  bool is_open_ = false;
  std::optional<Snapshot> snapshot_;
};

}  // namespace millrace::detail
