#pragma once

#include <millrace/engine/runtime/operator.hpp>

#include <functional>

namespace millrace::detail {

/// Counts an operator's late records. It warns once if most records are late, and names the record that moved the
/// watermark if a run of them is.
class LateCounter {
 public:
  void add(std::uint64_t records, Millis time, Millis watermark, OperatorContext& context);

 private:
  Millis watermark_ = kStartOfTime;
  std::uint64_t run_ = 0;       // Of late records, since the watermark came to stand there.
  std::uint64_t long_run_ = 5;  // It doubles with each warning, so that there are few.
};

/// What a job has said about late records. If it has said nothing, the first one stops it.
template <class T>
struct LatePolicy {
  bool fails() const { return !drops && !divert; }
  bool discards() const { return drops && !divert; }

  Millis allowance = 0;
  bool drops = false;
  std::function<void(T&, OperatorContext&)> divert{};
  LateCounter counter{};  ///< Each instance of an operator has its own copy of the policy.
};

[[noreturn]] void throw_late(const std::string& record, Millis time, Millis watermark);

template <class T>
[[gnu::noinline]] void reject_late(LatePolicy<T>& policy, T& record, Millis time, Millis watermark,
                                   OperatorContext& context) {
  if (policy.fails()) throw_late("record " + excerpt(to_text(record)), time, watermark);
  if (policy.divert) policy.divert(record, context);
  policy.counter.add(1, time, watermark, context);
}

}  // namespace millrace::detail
