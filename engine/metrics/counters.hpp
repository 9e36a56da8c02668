#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>

namespace millrace::detail {

/// A count that one thread writes, and any thread reads.
class Count {
 public:
  std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }
  void add(std::uint64_t more) { value_.store(get() + more, std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_{0};
};

/// What one instance of an operator shows to the rest of the job.
struct alignas(64) Counters {
  void absorb(const Counters& other) {
    for (const auto count :
         {&Counters::records_in, &Counters::records_out, &Counters::malformed, &Counters::late, &Counters::unmatched})
      (this->*count).add((other.*count).get());
    if (const char* const reason = other.pinned) pinned = reason;
  }

  Count records_in;
  Count records_out;
  Count malformed;
  Count late;
  Count unmatched;
  bool warned_of_lateness = false;
  std::atomic<std::size_t> table_bytes{0};

  /// For a source: it has records in hand, or is not allowed to read. So its silence does not mean that it is idle.
  std::atomic<bool> busy{false};

  /// If its state cannot be given to another number of instances: why, and what to do.
  std::atomic<const char*> pinned{nullptr};
};

}  // namespace millrace::detail
