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

/// How far an operator's input would outlive a crash if no state were stored.
struct Safety {
  CheckpointNumber safe = 0;   ///< What Operator::prepare_commit() has returned.
  bool holds_records = false;  ///< It has state besides, which depends on records that it has been given.

  MILLRACE_SAVED_FIELDS(Safety, safe, holds_records)
};

}  // namespace millrace::detail
