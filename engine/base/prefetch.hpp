#pragma once

namespace millrace::detail {

/// Announces a store. One to memory that another core has just read otherwise waits for that core.
[[gnu::always_inline]] inline void prefetch_for_writing(const void* address) {
#ifdef __x86_64__
  asm("prefetchw (%0)" : : "r"(address));  // The built-in gives this only with -mprfchw, though every x86-64 takes it.
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace millrace::detail
