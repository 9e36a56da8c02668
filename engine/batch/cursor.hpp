#pragma once

#include <millrace/engine/batch/batch.hpp>

#include <algorithm>
#include <atomic>
#include <functional>
#include <limits>

namespace millrace::detail {

/// Unwinds a subtask whose job has failed or been cancelled. Not a std::exception, so users' handlers let it pass.
struct Halted {};

/// The row of its input that an operator is working on. What the operator emits takes that row's columns, and what it
/// throws is reported against that row.
class Cursor {
 public:
  static constexpr Row kNoRow = std::numeric_limits<Row>::max();

  /// From here up, a row is not in the input, but is one of `synthetic_rows`.
  static constexpr Row kFirstSyntheticRow = Row{1} << 31;

  /// `flush` empties the operator's outlets.
  Cursor(const std::atomic<bool>& halted, std::function<void()> flush) : halted_(halted), flush_(std::move(flush)) {}

  /// `stride` is how many records take about a millisecond in this subtask.
  void pace_by(const Row& stride) { stride_ = &stride; }

  /// Calls `visit(row)` for each row of [begin, end).
  template <class Visit>
  [[gnu::always_inline]] void for_each(Row begin, Row end, Visit&& visit) {
    for (std::size_t at = begin; at < end;) {
      for (const std::size_t stop = stretch(static_cast<Row>(at), end); at < stop; ++at) {
        row = static_cast<Row>(at);
        visit(at);
      }
    }
  }

  /// From `first` on.
  template <class Visit>
  [[gnu::always_inline]] void for_each(Row rows, Visit&& visit) {
    for_each(first, rows, visit);
  }

  /// How far a loop may go from `begin` before it must ask again, so that it notices a halt soon at little cost.
  Row stretch(Row begin, Row rows) const {
    check_running();
    return begin + std::min(*stride_, rows - begin);
  }

  /// Whether the job has failed or been cancelled. Set before any thread acts on that, unlike the cancel token.
  bool halted() const { return halted_.load(std::memory_order_acquire); }

  void check_running() const {
    if (halted_.load(std::memory_order_relaxed)) throw Halted{};  // NOLINT(*-exception-baseclass)
  }

  /// Records emitted from now on stem from no input row, and have these columns.
  [[gnu::always_inline]] void emit_as(const RowMetadata& metadata) {
    constexpr std::size_t kMostSyntheticRows = 2048;
    if (synthetic_rows.size() == kMostSyntheticRows) [[unlikely]] {
      check_running();
      flush_();
    }
    row = kFirstSyntheticRow + static_cast<Row>(synthetic_rows.size());
    synthetic_rows.push_back(metadata);
  }

  /// The columns of a row of `input`, or of a synthetic one.
  RowMetadata metadata_of(Row any_row) const {
    if (any_row < kFirstSyntheticRow) return input != nullptr ? input->metadata_of(any_row) : RowMetadata{};
    return any_row == kNoRow ? RowMetadata{} : synthetic_rows[any_row - kFirstSyntheticRow];
  }

  Row row = kNoRow;
  Row first = 0;                            ///< Above 0 when a call resumes after a malformed record.
  const Columns* input = nullptr;           ///< Null unless the operator is handling a batch.
  std::vector<RowMetadata> synthetic_rows;  ///< Emptied along with the outlets.

 private:
  const std::atomic<bool>& halted_;
  const Row* stride_ = nullptr;
  std::function<void()> flush_;
};

}  // namespace millrace::detail
