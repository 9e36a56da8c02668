#pragma once

#include <algorithm>
#include <cstddef>

namespace millrace::detail {

/// Asks for each cache line of an object, or for the first few of a large one.
template <class T>
[[gnu::always_inline]] inline void prefetch(const T* object) {
  constexpr std::size_t kLine = 64;
  constexpr std::size_t kSize = std::min(sizeof(T), 2 * kLine);
  const auto* const bytes = reinterpret_cast<const char*>(object);
  for (std::size_t offset = 0; offset < kSize; offset += kLine) __builtin_prefetch(bytes + offset);
  if constexpr (kLine % sizeof(T) != 0) __builtin_prefetch(bytes + kSize - 1);
}

/// Announces a store. One to memory that another core has just read otherwise waits for that core.
[[gnu::always_inline]] inline void prefetch_for_writing(const void* address) {
#ifdef __x86_64__
  asm("prefetchw (%0)" : : "r"(address));  // The built-in gives this only with -mprfchw, though every x86-64 takes it.
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace millrace::detail
