#pragma once

#include <millrace/engine/runtime/job_control.hpp>
#include <millrace/engine/runtime/worker.hpp>

#include <functional>

namespace millrace::detail {

/// What the operators of one subtask have in common.
struct SubtaskPlace {
  JobControl& job;
  Worker::Seat& seat;
  int index;
  Row stride = 1;                          ///< See Cursor.
  std::function<void()> before_failing{};  ///< Gives a fault earlier in the input the chance to be reported instead.
};

}  // namespace millrace::detail
