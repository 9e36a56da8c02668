// Runs every recorded case below the given folders, at several parallelisms and batch sizes, and then with
// restores and rescales between its lines. Under mpirun, each job spans the ranks.

#include "cuts.hpp"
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

/// This process's place under mpirun.
struct Rank {
  int number = 0;
  int count = 1;
};

/// Runs one case in every way, and keeps the first failure. It goes on after that, to stay in step with other ranks.
class Checker {
 public:
  Checker(const Case& recorded, Describe describe, Rank rank) : case_(recorded), describe_(describe), rank_(rank) {}

  void check_alone() {
    for (const int parallelism : {1, 2, 3, 8}) {
      for (const millrace::Tuning& tuning : kTunings) check_unbroken(parallelism, tuning);
    }
    const Parallelisms changing{1, 3, 2, 8};
    check("with restores at parallelism 1", true,
          [&](Results& results) { run_with_restores(case_, describe_, {1}, results); });
    check("with restores at changing parallelism", false,
          [&](Results& results) { run_with_restores(case_, describe_, changing, results); });
    check("with rescales", false,
          [&](Results& results) { run_with_rescales(case_, describe_, changing, false, results); });
    check("with rescales and checkpoints", false,
          [&](Results& results) { run_with_rescales(case_, describe_, changing, true, results); });
  }

  void check_on_ranks() {
    for (const int parallelism : {1, 2}) {
      for (const millrace::Tuning& tuning : kTunings) check_unbroken(parallelism, tuning);
    }
    check("with restores", false, [&](Results& results) { run_with_restores_on_ranks(case_, describe_, results); });
  }

  const std::string& failure() const { return failure_; }

 private:
  static constexpr std::array kTunings{millrace::Tuning{1, 1}, millrace::Tuning{3, 3}, millrace::Tuning{}};

  /// `how` says, for a failure, in what way `produce` runs the case.
  void check(const std::string& how, bool is_serial, const std::function<void(Results&)>& produce) try {
    Results results;
    produce(results);
    if (rank_.number > 0) return;
    const std::string& mode = is_serial ? case_.serial_mode : case_.parallel_mode;
    expect_same("output", mode, case_.output, results.output);
    expect_same("output2", mode, case_.output2, results.output2);
  } catch (const std::exception& error) {
    if (failure_.empty()) failure_ = fmt::format("{}: {}", how, error.what());
  }

  void check_unbroken(int parallelism, const millrace::Tuning& tuning) {
    const std::string how = fmt::format("at parallelism {} with batches of {}", parallelism, tuning.batch_records);
    check(how, parallelism * rank_.count == 1, [&](Results& results) {
      run_on_ranks([&](millrace::Environment& env) {
        Run run(env.set_parallelism(parallelism).set_tuning(tuning), case_, results);
        describe_(run);
        run.conclude(env.execute(case_.job));
      });
    });
  }

  const Case& case_;
  Describe describe_;
  Rank rank_;
  std::string failure_;
};

bool passes(const fs::path& path, const Jobs& jobs, Rank rank) try {
  const Case recorded = load_case(path);
  const auto job = jobs.find(recorded.job);
  if (job == jobs.end()) throw millrace::Error("unknown job \"{}\"", recorded.job);
  Checker checker(recorded, job->second, rank);
  rank.count == 1 ? checker.check_alone() : checker.check_on_ranks();
  if (!checker.failure().empty()) throw millrace::Error(checker.failure());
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
  conformance::Rank rank;
  conformance::run_on_ranks([&rank](millrace::Environment& env) { rank = {env.rank(), env.ranks()}; });
  const auto passed =
      std::ranges::count_if(paths, [&](const auto& path) { return conformance::passes(path, jobs, rank); });
  if (rank.number == 0)
    fmt::print("{} passed, {} failed, on {} ranks\n", passed, std::ssize(paths) - passed, rank.count);
  return passed == std::ssize(paths) ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 2;
}
