#include <millrace/millrace.hpp>

#include "harness.hpp"

#include <benchmark/benchmark.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <stdexcept>

namespace bench {
namespace {

millrace::Environment* program = nullptr;

std::string variable(const char* name, const char* fallback) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no thread has started
  return value != nullptr ? value : fallback;
}

Setup read_setup(const char* input) {
  Setup setup{std::stoi(variable("P", "2")),
              std::stoull(variable("N", "4000000")),
              std::stoull(variable("SEED", "0")),
              variable("DATA_DIR", "build/bench/data"),
              variable("KAFKA", ""),
              std::stoi(variable("CHECKPOINT_MS", "0")),
              {},
              program};
  if (input == nullptr) return setup;
  std::ifstream file(setup.data + "/" + input);
  for (std::string line; std::getline(file, line);) setup.lines.push_back(line);
  if (setup.lines.empty()) throw std::runtime_error("cannot read " + setup.data + "/" + input);
  return setup;
}

std::string peak_kilobytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  status >> word;
  return word;
}

}  // namespace

Registration::Registration(const char* name, Totals (*run)(const Setup&), const char* input) {
  const auto measure = [run, input](benchmark::State& state) {
    const Setup setup = read_setup(input);
    if (program->ranks() > 1) {
      program->from_elements(0).discard();
      program->execute("wait for every rank to have its input");
    }
    Totals totals;
    for ([[maybe_unused]] auto iteration : state) totals = run(setup);
    state.SetLabel("count=" + std::to_string(totals.count) + " checksum=" + std::to_string(totals.checksum) +
                   " peak_kb=" + peak_kilobytes() + " " + totals.figures);
  };
  benchmark::RegisterBenchmark(name, measure)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);
}

}  // namespace bench

int main(int argc, char** argv) {
  return millrace::run(0, nullptr, [&](millrace::Environment& env) {
    bench::program = &env;
    if (env.rank() > 0) std::cout.setstate(std::ios::failbit);
    benchmark::Initialize(&argc, argv);
    benchmark::RunSpecifiedBenchmarks();
  });
}
