#pragma once

#include <millrace/engine/metrics/job_result.hpp>
#include <millrace/operators/connectors/files/path.hpp>

#include <memory>

namespace millrace {
namespace detail {
class Execution;
}

/// A running job. Any thread may call it. Copies stand for the same job, which is cancelled when the last one goes.
///
/// stop(), drain() and cancel() only ask, and return at once; wait() tells how the job ended. Under MPI they and
/// checkpoint() count on rank 0, and do nothing on the other ranks unless one of the job's own functions calls them.
/// In a child of fork() the job does not run: those three calls and the destructor do nothing, and the others throw.
class [[nodiscard]] Job {
 public:
  explicit Job(std::shared_ptr<detail::Execution> execution) : execution_(std::move(execution)) {}

  /// Returns when the job has ended and its threads are gone. Throws Error if it failed.
  JobResult wait() const;

  /// Reads no more, and finishes what was read. Final totals and open windows are not emitted.
  void stop() const;

  /// Reads no more, and ends as if the input had: totals are emitted, and files are published.
  void drain() const;

  /// Ends as soon as users' functions return. Records in flight are dropped, and no file is published.
  void cancel() const;

  /// Takes a checkpoint now, and returns when it is complete. With a path, a copy is kept there for restore_from().
  /// Throws Error if the job has no checkpoint folder, or ends first.
  void checkpoint(const Path& keep_at = "") const;

  /// Changes the job's parallelism while it runs, and returns when the new subtasks have their state. An operator that
  /// sets its own is left as it is. Returns false if the job has ended or is ending. Throws Error, and changes nothing,
  /// if the job could not run so, or is in several processes.
  bool rescale(int parallelism) const;

  /// The job's status and counts so far.
  JobResult metrics() const;

 private:
  std::shared_ptr<detail::Execution> execution_;
};

}  // namespace millrace
