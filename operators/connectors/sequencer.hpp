#pragma once

#include <millrace/engine/runtime/runtime_context.hpp>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace millrace::detail {

/// Has several threads each run one short step of some work, in the order in which the steps were added.
///
/// Threads: add_step() and wait_for_all() one at a time, and the others from any. Each wait throws Halted if the job
/// fails or is cancelled, so a step that throws need not be finished.
class Sequencer {
 public:
  std::uint64_t add_step() { return added_++; }

  /// Waits until every step before `step` is finished.
  void wait_for(std::uint64_t step, RuntimeContext& context);
  void wait_for_all(RuntimeContext& context) { wait_for(added_, context); }

  void finish_step();

  /// Forgets all steps. No other thread may be using the sequencer.
  void reset() { finished_ = added_ = 0; }

 private:
  std::uint64_t added_ = 0;
  std::atomic<std::uint64_t> finished_ = 0;
  std::mutex mutex_;
  std::condition_variable_any has_moved_;
};

}  // namespace millrace::detail
