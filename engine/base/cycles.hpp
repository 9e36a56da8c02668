#pragma once

#include <chrono>
#include <cstdint>

namespace millrace::detail {

/// A steady count that is the same on every core. It takes a fraction of steady_clock's time to read, since it does not
/// wait for the instructions before it.
inline std::int64_t cycle_count() {
#ifdef __x86_64__
  return static_cast<std::int64_t>(__builtin_ia32_rdtsc());
#else
  return std::chrono::steady_clock::now().time_since_epoch().count();
#endif
}

/// By a rate that is measured once, to about a thousandth.
std::chrono::nanoseconds duration_of_cycles(std::int64_t cycles);

}  // namespace millrace::detail
