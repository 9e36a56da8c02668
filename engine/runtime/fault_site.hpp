#pragma once

#include <millrace/engine/graph/plan.hpp>
#include <millrace/engine/runtime/operator.hpp>
#include <millrace/engine/runtime/subtask_place.hpp>

#include <optional>
#include <string>

namespace millrace::detail {

/// A place where users' code runs. It turns what is thrown there into the job's one error.
///
/// Chained operators call one another, so when one throws, every batch upstream of it is still in hand. Following the
/// failing row back through their outlets finds the line of the file that it came from, at no cost beforehand.
struct FaultSite {
  const SubtaskPlace& subtask;
  const Step& step;
  const FaultSite* upstream = nullptr;
  const Outlet* upstream_outlet = nullptr;
  const Source* source = nullptr;
  bool in_key_function = false;
  std::uint64_t earlier_records = 0;  ///< How many came before the batch in hand.

  /// Calls `work`. If it throws, fails the job and throws Halted. `row` is read at that moment.
  template <class Work>
  void guard(const Row& row, Work&& work) const {
    try {
      work();
    } catch (const Halted&) {
      throw;
    } catch (...) {
      fail(row);
    }
  }

  /// Fills the batch's hash column, and blames this operator's key function for whatever is thrown.
  void hash_keys(KeyHasher& hasher, Batch& batch) const;

  /// Where a row of the batch in hand came from, as far as that is known.
  std::string position(Row row) const;

 private:
  [[noreturn]] void fail(Row row) const;
  std::string describe(Row row) const;
  std::optional<std::string> locate(Row row) const;
};

}  // namespace millrace::detail
