#pragma once

// Registers each way of running a workload with Google Benchmark, as WORKLOAD/ENGINE. compare.py runs them in turn.

#include <cstdint>
#include <string>
#include <vector>

namespace millrace {
class Environment;
}

namespace bench {

using u64 = std::uint64_t;
using Lines = std::vector<std::string>;

/// What reached the sink. Every engine must arrive at the same figures.
struct Totals {
  u64 count = 0;
  u64 checksum = 0;
  std::string figures{};  ///< What else was measured, as `name=value` with spaces between.

  void add(u64 weight) {
    ++count;
    checksum += weight;
  }
};

/// Read from the environment variables P, N, SEED, DATA_DIR, KAFKA and CHECKPOINT_MS.
struct Setup {
  int parallelism;
  u64 records;
  u64 seed;
  std::string data;
  std::string kafka;
  int checkpoint_ms;  ///< 0 for no checkpoints.
  Lines lines;        ///< The workload's input, if it is one that is loaded before the clock starts.
  millrace::Environment* program = nullptr;  ///< That of millrace::run, whose jobs span the ranks under mpirun.
};

struct Registration {
  /// `input` names a file in DATA_DIR to load into Setup::lines.
  Registration(const char* name, Totals (*run)(const Setup&), const char* input = nullptr);
};

}  // namespace bench
