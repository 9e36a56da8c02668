#pragma once

#include <millrace/engine/cluster/cluster.hpp>
#include <millrace/engine/graph/plan.hpp>
#include <millrace/engine/runtime/settings.hpp>

namespace millrace::detail {

// Where the ranks of a program meet: before each job, and at the end. One that has gone wrong on its own comes to the
// next meeting too, so the others never wait for it in vain.

/// Throws Error, on every rank, unless all are about to start the same job.
void agree_on_job(Cluster& cluster, const Plan& plan, const JobSettings& settings);

/// How a program ends.
struct Exit {
  int code = 0;
  std::string error{};
};

/// Returns the same on every rank: the first error, or else the greatest code.
Exit agree_on_exit(Cluster& cluster, const Exit& own);

}  // namespace millrace::detail
