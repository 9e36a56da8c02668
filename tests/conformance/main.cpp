// Runs every recorded case below the given folders, at several parallelisms and batch sizes.

#include "run.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace conformance {
namespace {

namespace fs = std::filesystem;

void expect_same(const std::string& name, const std::string& mode, const Lines& expected, const Lines& actual) {
  if (normal_form(mode, expected) == normal_form(mode, actual)) return;
  throw millrace::Error("{} differs ({})\n  expected: {}\n  actual:   {}", name, mode, fmt::join(expected, " | "),
                        fmt::join(actual, " | "));
}

void run_once(const Case& recorded, void (*job)(Run&), int parallelism, const millrace::Tuning& tuning) try {
  Run run(recorded);
  run.env.set_parallelism(parallelism).set_tuning(tuning);
  job(run);
  run.env.execute(recorded.job);
  if (run.after_job) run.after_job();
  const std::string& mode = parallelism == 1 ? recorded.serial_mode : recorded.parallel_mode;
  expect_same("output", mode, recorded.output, run.output);
  expect_same("output2", mode, recorded.output2, run.output2);
} catch (const std::exception& error) {
  throw millrace::Error("at parallelism {} with batches of {}: {}", parallelism, tuning.batch_records, error.what());
}

bool passes(const fs::path& path, const Jobs& jobs) try {
  const Case recorded = load_case(path);
  const auto job = jobs.find(recorded.job);
  if (job == jobs.end()) throw millrace::Error("unknown job \"{}\"", recorded.job);
  for (const int parallelism : {1, 2, 3, 8}) {
    for (const millrace::Tuning& tuning : {millrace::Tuning{1, 1}, millrace::Tuning{3, 3}, millrace::Tuning{}}) {
      run_once(recorded, job->second, parallelism, tuning);
    }
  }
  return true;
} catch (const std::exception& error) {
  fmt::print("FAILED {}: {}\n", path.string(), error.what());
  return false;
}

std::vector<fs::path> find_cases(std::span<char*> roots) {
  std::vector<fs::path> paths;
  for (const fs::path root : roots) {
    if (is_regular_file(root)) {
      paths.push_back(root);
      continue;
    }
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root)) {
      if (entry.path().extension() == ".json") paths.push_back(entry.path());
    }
  }
  if (paths.empty()) throw millrace::Error("found no cases. Name a folder that holds .json files.");
  std::ranges::sort(paths);
  return paths;
}

}  // namespace
}  // namespace conformance

int main(int argc, char** argv) try {
  const auto paths = conformance::find_cases({argv + 1, argv + argc});
  conformance::Jobs jobs = conformance::core_jobs();
  jobs.merge(conformance::time_jobs());
  jobs.merge(conformance::state_jobs());
  const auto passed = std::ranges::count_if(paths, [&](const auto& path) { return conformance::passes(path, jobs); });
  fmt::print("{} passed, {} failed\n", passed, std::ssize(paths) - passed);
  return passed == std::ssize(paths) ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 2;
}
