#pragma once

#include "run.hpp"

namespace conformance {

/// The parallelism to start with, and then the one after each cut, round and round.
using Parallelisms = std::vector<int>;

/// Ends the job between each two lines with a checkpoint, and resumes it in a new Environment.
void run_with_restores(const Case& recorded, Describe describe, const Parallelisms& parallelisms, Results& results);

/// Rescales the running job between each two lines.
void run_with_rescales(const Case& recorded, Describe describe, const Parallelisms& parallelisms,
                       bool takes_checkpoints, Results& results);

/// Like the first, with each job a program of its own that spans the ranks.
void run_with_restores_on_ranks(const Case& recorded, Describe describe, Results& results);

}  // namespace conformance
