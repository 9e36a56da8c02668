#pragma once

#include <millrace/engine/runtime/operator.hpp>

#include <functional>

namespace millrace::detail {

/// What a job has said about late records. If it has said nothing, the first one stops it.
template <class T>
struct LatePolicy {
  bool fails() const { return !drops && !divert; }

  Millis allowance = 0;
  bool drops = false;
  std::function<void(T&, OperatorContext&)> divert{};
};

[[noreturn]] void throw_late(const std::string& record, Millis time, Millis watermark);

/// Warns, once, if most of an operator's records turn out to be late.
void count_late(OperatorContext& context, std::uint64_t records);

template <class T>
[[gnu::noinline]] void reject_late(const LatePolicy<T>& policy, T& record, Millis time, Millis watermark,
                                   OperatorContext& context) {
  if (policy.fails()) throw_late("record " + excerpt(to_text(record)), time, watermark);
  if (policy.divert) policy.divert(record, context);
  count_late(context, 1);
}

}  // namespace millrace::detail
