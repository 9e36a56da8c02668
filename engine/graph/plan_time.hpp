#pragma once

// The compiler's passes for event time.

#include <millrace/engine/graph/plan.hpp>

namespace millrace::detail {

/// Finds each with_event_time()'s source, and refuses one that does not see a single ordered input. Run it before
/// parallelism is assigned.
void find_time_origins(Plan& plan);

/// Works out which streams have event time and what they must carry for it. Refuses a window that would never fire.
void assign_time(Plan& plan);

/// Refuses an operator that could fail on a late record in a job that runs for ever. Run it once the sources are
/// prepared.
void require_late_policies(const Plan& plan);

}  // namespace millrace::detail
