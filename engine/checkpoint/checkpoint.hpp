#pragma once

#include <millrace/engine/base/record.hpp>

#include <cstdint>

namespace millrace::detail {

/// Numbers start at 1 and only go up, though not always by one. 0 stands for the time before any checkpoint.
using CheckpointNumber = std::uint64_t;

/// What operators are told of a checkpoint that has begun.
struct Checkpoint {
  CheckpointNumber number = 0;
  bool is_last = false;  ///< The job ends with it.

  MILLRACE_SAVED_FIELDS(Checkpoint, number, is_last)
};

}  // namespace millrace::detail
