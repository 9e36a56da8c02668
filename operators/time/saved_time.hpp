#pragma once

// How operators save their watermarks.

#include <millrace/engine/runtime/operator.hpp>

namespace millrace::detail {

void save_watermark(Snapshot& snapshot, Millis watermark);

/// Those of all the saved instances, or none if the job is to reset its watermarks.
std::vector<Millis> saved_watermarks(const Restored& restored);

/// The latest of those, for an operator that must not go back on what any of its instances has done.
Millis restore_watermark(const Restored& restored);

/// For watermarks that belong to their subtasks: this one's own, or after a change of parallelism the earliest.
Millis restore_own_watermark(const Restored& restored, const OperatorContext& context);

/// For a source or its with_event_time().
Millis restore_input_watermark(const Restored& restored, const OperatorContext& context);

}  // namespace millrace::detail
