#pragma once

#include <millrace/engine/runtime/batch.hpp>

#include <algorithm>
#include <atomic>
#include <limits>

namespace millrace::detail {

/// Unwinds a subtask whose job has failed or been cancelled. Not a std::exception, so users' handlers let it pass.
struct Halted {};

/// The row of its input that an operator is working on. What the operator emits takes that row's columns, and what it
/// throws is reported against that row.
class Cursor {
 public:
  static constexpr Row kNoRow = std::numeric_limits<Row>::max();

  /// `stride` is how many records take about a millisecond in this subtask.
  Cursor(const std::atomic<bool>& halted, const Row& stride) : halted_(halted), stride_(stride) {}

  /// Calls `visit(row)` for each row from `first` up to `rows`.
  template <class Visit>
  [[gnu::always_inline]] void for_each(Row rows, Visit&& visit) {
    for (std::size_t at = first; at < rows;) {
      for (const std::size_t end = stretch(static_cast<Row>(at), rows); at < end; ++at) {
        row = static_cast<Row>(at);
        visit(at);
      }
    }
  }

  /// How far a loop may go from `begin` before it must ask again, so that it notices a halt soon at little cost.
  Row stretch(Row begin, Row rows) const {
    check_running();
    return begin + std::min(stride_, rows - begin);
  }

  void check_running() const {
    if (halted_.load(std::memory_order_relaxed)) throw Halted{};  // NOLINT(*-exception-baseclass)
  }

  Row row = kNoRow;
  Row first = 0;  ///< Above 0 when a call resumes after a malformed record.

 private:
  const std::atomic<bool>& halted_;
  const Row& stride_;
};

}  // namespace millrace::detail
