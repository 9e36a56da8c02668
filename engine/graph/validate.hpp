#pragma once

#include <millrace/engine/graph/plan.hpp>

namespace millrace::detail {

/// Refuses a graph that cannot run, or that would drop records unasked. Needs the steps' names.
void validate(const Plan& plan);

}  // namespace millrace::detail
