#pragma once

#include <millrace/engine/graph/graph.hpp>
#include <millrace/engine/runtime/operator.hpp>

namespace millrace::detail {

/// What a job has said about late records. If it has said nothing, the first one stops it.
struct LatePolicy {
  bool diverts() const { return !outputs.empty(); }
  bool fails() const { return !drops && !diverts(); }
  bool discards() const { return drops && !diverts(); }

  Millis allowance = 0;  ///< How long a window or a join waits for late records.
  bool drops = false;
  std::vector<Port> outputs{};  ///< If it diverts them: a side output for each input.
};

/// Applies a LatePolicy in one instance of a window or a join.
class Lateness {
 public:
  Lateness(OperatorContext& context, LatePolicy policy) : policy(std::move(policy)), context_(context) {}

  /// The watermark at which the wait for records with this time ends.
  Millis deadline(Millis time) const { return time <= closed_ ? time : shifted(time, policy.allowance); }

  /// The latest time whose deadline this watermark has reached.
  Millis expired_by(Millis watermark) const {
    if (watermark == kEndOfTime) return watermark;
    return std::max(shifted(watermark, -policy.allowance), std::min(closed_, watermark));
  }

  /// Fails the job, or counts the record and perhaps diverts it. `input` is the one that it came from.
  template <class T>
  [[gnu::noinline]] void reject(T& record, std::size_t input, Millis time, Millis watermark) {
    if (policy.fails()) refuse("record " + excerpt(to_text(record)), time, watermark);
    if (policy.diverts())
      context_.side_outlet(policy.outputs[input].tag, kRecordType<T>).template emit<T>(std::move(record));
    count(1, time, watermark);
  }

  [[noreturn]] static void refuse(const std::string& record, Millis time, Millis watermark);

  /// Warns once if most records are late, and names the record that moved the watermark if a run of them is.
  void count(std::uint64_t records, Millis time, Millis watermark);

  void save(Snapshot& snapshot) const;

  /// Returns whether the allowance has changed.
  bool restore(const Restored& restored, Millis watermark);

  const LatePolicy policy;

 private:
  OperatorContext& context_;
  Millis closed_ = kStartOfTime;  // What a shorter allowance has given up on must not be opened again by a longer one.
  Millis watermark_ = kStartOfTime;
  std::uint64_t run_ = 0;       // Of late records, since the watermark came to stand at watermark_.
  std::uint64_t long_run_ = 5;  // It doubles with each warning, so that there are few.
};

}  // namespace millrace::detail
