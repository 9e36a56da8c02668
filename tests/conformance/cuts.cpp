#include "cuts.hpp"
#include "gate.hpp"
#include "scratch.hpp"

namespace conformance {
namespace {

constexpr std::size_t kMostCuts = 25;

int parallelism_after(std::size_t cuts, const Parallelisms& parallelisms) {
  return parallelisms[cuts % parallelisms.size()];
}

millrace::Job start_gated(Run& run, Describe describe, int parallelism, const ScratchFolder* checkpoints) {
  run.env.set_parallelism(parallelism).set_log_level(millrace::LogLevel::off);
  if (checkpoints != nullptr) run.env.set_checkpoint_dir(checkpoints->path()).set_file_system(unsynced_files());
  describe(run);
  return run.env.execute_async();
}

/// Calls `cut(number)`, from 1, before the first step and between the others. Then lets the job finish.
void play_with_cuts(Gate& gate, const millrace::Job& job, const std::function<void(std::size_t)>& cut) {
  const std::size_t stride = (gate.steps_left() + kMostCuts - 1) / kMostCuts;
  for (std::size_t number = 1;; ++number) {
    try {
      cut(number);
      if (gate.steps_left() <= stride) break;
      gate.advance(stride, job);
    } catch (const std::exception& error) {
      throw millrace::Error("at cut {}: {}", number, error.what());
    }
  }
  gate.open_fully();
}

void end_with_checkpoint(const millrace::Job& job, bool by_stopping) {
  if (by_stopping) {
    job.stop();
  } else {
    job.checkpoint();
    job.cancel();
  }
}

}  // namespace

void run_with_restores(const Case& recorded, Describe describe, const Parallelisms& parallelisms, Results& results) {
  const ScratchFolder folder;
  Gate gate;
  millrace::Environment env;
  std::optional<Run> run;
  const auto start = [&](std::size_t cuts) {
    return start_gated(run.emplace(env, recorded, results, &gate), describe, parallelism_after(cuts, parallelisms),
                       &folder);
  };
  millrace::Job job = start(0);
  play_with_cuts(gate, job, [&](std::size_t cut) {
    end_with_checkpoint(job, cut % 3 == 0);
    run->conclude(job.wait());
    job = start(cut);
    if (job.metrics().checkpoints.restored_from.empty()) throw millrace::Error("the job started afresh");
  });
  if (!run->conclude(job.wait())) throw millrace::Error("the job did not finish");
}

void run_with_rescales(const Case& recorded, Describe describe, const Parallelisms& parallelisms,
                       bool takes_checkpoints, Results& results) {
  const ScratchFolder folder;
  Gate gate;
  millrace::Environment env;
  Run run(env, recorded, results, &gate);
  const millrace::Job job = start_gated(run, describe, parallelisms.front(), takes_checkpoints ? &folder : nullptr);
  play_with_cuts(gate, job, [&](std::size_t cut) {
    if (!job.rescale(parallelism_after(cut, parallelisms))) {
      job.wait();
      throw millrace::Error("the job ended before it could rescale");
    }
    if (takes_checkpoints && cut % 3 == 0) job.checkpoint();
  });
  if (!run.conclude(job.wait())) throw millrace::Error("the job did not finish");
}

void run_with_restores_on_ranks(const Case& recorded, Describe describe, Results& results) {
  constexpr std::size_t kCuts = 4;
  const ScratchFolder folder;
  Gate gate;
  bool has_finished = false;
  for (std::size_t cut = 0; !has_finished; ++cut) {
    run_on_ranks([&](millrace::Environment& env) {
      Run run(env, recorded, results, &gate);
      const millrace::Job job = start_gated(run, describe, parallelism_after(cut, {1, 2}), &folder);
      if (env.rank() == 0 && cut == kCuts) gate.open_fully();
      if (env.rank() == 0 && cut < kCuts) {
        gate.advance(gate.steps_left() / (kCuts + 1 - cut), job);
        end_with_checkpoint(job, cut % 2 == 0);
      }
      has_finished = run.conclude(job.wait());
    });
  }
}

}  // namespace conformance
