#pragma once

#include <millrace/engine/metrics/counters.hpp>
#include <millrace/engine/runtime/job_control.hpp>
#include <millrace/engine/runtime/operator.hpp>
#include <millrace/engine/runtime/worker.hpp>

#include <functional>

namespace millrace::detail {

/// What the operators of one subtask have in common.
struct SubtaskPlace {
  JobControl& job;
  Worker::Slot& slot;
  int index;
  Row stride = 1;                          ///< See Cursor.
  std::function<void()> before_failing{};  ///< Gives a fault earlier in the input the chance to be reported instead.
  std::function<void()> flush_routers{};
  std::function<bool()> has_input{};
  Stopwatch stopwatch{};
  Counters* counters = nullptr;  ///< Its first operator's.
  std::atomic<bool> woken{false};
  Clock::time_point wake_time = kNever;
  bool is_saving = false;          ///< For a checkpoint, a slice at a time.
  std::stop_token interruption{};  ///< For a source. See SourceStop::interruption().
};

}  // namespace millrace::detail
