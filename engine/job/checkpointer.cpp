#include <millrace/engine/job/checkpointer.hpp>

#include <millrace/engine/core/text.hpp>
#include <millrace/engine/runtime/worker.hpp>

#include <algorithm>
#include <future>
#include <random>

namespace millrace::detail {
namespace {

void require_fit_for_checkpoints(const Plan& plan, const CheckpointOptions& options) {
  if (options.restarts.limit > 0 && options.folder.empty())
    throw Error("restarts need a checkpoint to go back to. Set a checkpoint folder.");
  for (const Step& step : plan.steps) {
    const OperatorFactory& make = step.node.make_operator;
    try {
      if (options.restarts.limit > 0 && make.is_single_use())
        throw Error(
            "its function or its records cannot be copied, so it cannot start again. Use per_subtask(factory) or "
            "records that can be copied, or allow no restarts.");
      if (make.state() == nullptr) continue;
      for (const StateSpec::Part& part : make.state()->parts) require_savable(part.schema());
    } catch (const Error& error) {
      throw Error("operator \"{}\": {}", step.node.name, error.what());
    }
  }
}

/// Whoever calls a job keeps their own signal mask.
void with_write_signals_blocked(const std::function<void()>& write) {
  std::async(std::launch::async, [&write] {
    block_write_signals();
    write();
  }).get();
}

}  // namespace

Checkpointer::Checkpointer(const Graph& graph, const Plan& plan, JobControl& job)
    : job_(job),
      options_(job.settings().checkpoints),
      files_(*job.settings().files),
      catalog_(graph),
      origin_{0, options_.discarded, options_.reset_watermark} {
  require_fit_for_checkpoints(plan, options_);
  if (!options_.folder.empty()) folder_.emplace(files_, options_.folder);
  job.cues().catalog = &catalog_;
}

bool Checkpointer::choose_source() {
  const bool is_directed = !options_.restore_from.empty() && !has_run_;
  try {
    source_ = folder_ ? folder_->open_newest(job_.logger()) : nullptr;
  } catch (const DamagedCheckpoint&) {
    if (!is_directed) throw;
  }
  if (!is_directed) return source_ && !folder_->fell_back();
  std::unique_ptr<CheckpointFile> given = CheckpointFile::open(files_, checkpoint_at(files_, options_.restore_from));
  origin_.checkpoint = given->manifest().identity;
  if (source_ && source_->manifest().origin.checkpoint == origin_.checkpoint) return !folder_->fell_back();
  source_ = std::move(given);
  return false;
}

void Checkpointer::recover() {
  Cues& cues = job_.cues();
  cues.draft = nullptr;
  cues.recovery = nullptr;
  recovery_.reset();
  source_.reset();
  resumption_.reset();
  const bool is_newest = choose_source();
  if (!source_ && has_run_) throw Error("the checkpoints in {} have gone.", options_.folder);
  if (!source_) return;

  const Manifest& manifest = source_->manifest();
  const bool is_own = options_.restore_from.empty() || manifest.origin.checkpoint == origin_.checkpoint;
  Recovery::Choices choices{.is_published = !is_own || folder_->is_published()};
  for (const std::string& id : options_.discarded) {
    if (!std::ranges::contains(manifest.origin.discarded, id) &&
        !std::ranges::contains(manifest.operators, id, &SavedOperator::id))
      job_.logger().warning("{} has no state \"{}\" to discard", source_->path(), id);
    const bool done_already =
        is_own && std::ranges::contains(manifest.origin.discarded, id) && !std::ranges::contains(discard_again_, id);
    if (!done_already && !manifest.finished) choices.discarded.push_back(id);
  }
  choices.resets_watermark = options_.reset_watermark && !(is_own && manifest.origin.reset_watermark);
  resumption_ = {source_->path(), manifest.identity, choices};
  cues.recovery = &recovery_.emplace(catalog_, manifest, *source_, std::move(choices));
  needs_first_checkpoint_ = !manifest.finished && !(is_newest && recovery_->is_exact());

  const std::scoped_lock lock(mutex_);
  metrics_.restored_from = source_->path();
  metrics_.had_finished = manifest.finished;
  if (has_run_) ++metrics_.restarts;
}

bool Checkpointer::secure_start() {
  if (recovery_) {
    recovery_->require_all_taken();
    const std::string& name = job_.settings().name;
    if (had_finished()) {
      job_.logger().info("job \"{}\" had already finished, so there is nothing to do. To run it again, remove {}", name,
                         folder_of(source_->path()));
    } else {
      job_.logger().info("job \"{}\" resumes from {}, taken at {}", name, source_->path(),
                         to_text(source_->manifest().time));
    }
  }
  job_.cues().recovery = nullptr;
  recovery_.reset();
  source_.reset();
  job_.set_phase(Cues::Phase::holding);
  if (needs_first_checkpoint_ && !take()) return false;
  has_run_ = true;
  discard_again_.clear();
  return true;
}

bool Checkpointer::reconsider(const std::exception_ptr& refusal) {
  const std::optional<std::string> id = mismatched_id(refusal);
  if (!id || !std::ranges::contains(options_.discarded, *id) || std::ranges::contains(discard_again_, *id))
    return false;
  discard_again_.push_back(*id);
  return true;
}

/// The operators of a job that had finished are not even open, so its last checkpoint must stay the last.
bool Checkpointer::take() { return had_finished() || take({}, false); }

bool Checkpointer::take_last() {
  const bool finished = job_.outcome().end == End::complete;
  if (had_finished()) return true;
  if (!take({.is_last = true, .needs_keys = !finished}, finished)) return false;
  if (!finished && latest_)
    job_.logger().info("job \"{}\" has stopped, and will resume from {}", job_.settings().name, latest_->path());
  return true;
}

bool Checkpointer::take(Draft::Purpose purpose, bool finished) try {
  const Clock::time_point start = Clock::now();
  std::shared_ptr<CheckpointFile> file;
  if (folder_) with_write_signals_blocked([&] { file = folder_->begin_next(); });
  // With no folder, a checkpoint only lets sinks commit.
  purpose.needs_keys = purpose.needs_keys && file;
  const auto draft =
      std::make_shared<Draft>(file ? std::shared_ptr<BlockStore>(file) : std::make_shared<MemoryBlocks>(),
                              catalog_.nodes(), std::move(purpose));
  job_.raise_barrier(draft);
  if (!job_.await(&Tally::saved)) return false;
  with_write_signals_blocked([&] { file ? store(*draft, *file, finished) : void(draft->finish()); });
  latest_ = file;
  {
    const std::scoped_lock lock(mutex_);
    ++metrics_.completed;
    metrics_.bytes = file ? file->size() : 0;
    metrics_.duration = Clock::now() - start;
    latest_began_ = start;
  }
  job_.complete_barrier();
  return true;
} catch (const std::exception& error) {
  try {
    std::throw_with_nested(Error("cannot take a checkpoint: {}", error.what()));
  } catch (...) {
    job_.fail(std::current_exception());
  }
  return false;
}

void Checkpointer::store(Draft& draft, CheckpointFile& file, bool finished) {
  std::random_device random;
  Manifest manifest{.job = job_.settings().name,
                    .number = folder_->last_number(),
                    .identity = std::uint64_t{random()} << 32 | random() | 1,
                    .time = std::chrono::floor<Duration>(std::chrono::system_clock::now()),
                    .finished = finished,
                    .key_groups = kKeyGroups,
                    .program = catalog_.program(),
                    .origin = origin_};
  std::vector<SavedOperator> saved = draft.finish();
  for (NodeId node = 0; node < catalog_.nodes(); ++node) {
    if (catalog_.spec(node) == nullptr && saved[node].sections.empty()) continue;
    SavedOperator& entry = manifest.operators.emplace_back(catalog_.heading(node));
    entry.subtasks = saved[node].subtasks;
    entry.ended_subtasks = saved[node].ended_subtasks;
    entry.sections = std::move(saved[node].sections);
  }
  file.complete(std::move(manifest));
  folder_->prune();
  job_.logger().debug("{} is complete, with {} bytes", file.path(), file.size());
}

void Checkpointer::keep_latest(const std::string& path) const {
  with_write_signals_blocked([&] { latest_->copy_to(path); });
}

void Checkpointer::conclude() {
  try {
    const bool finished = latest_ ? latest_->manifest().finished : had_finished() && options_.restore_from.empty();
    if (finished && folder_ && !job_.halted()) folder_->mark_published();
  } catch (...) {
    job_.fail(std::current_exception());
  }
  job_.cues().draft = nullptr;
  latest_.reset();
  folder_.reset();
}

CheckpointMetrics Checkpointer::metrics() const {
  const std::scoped_lock lock(mutex_);
  CheckpointMetrics metrics = metrics_;
  if (metrics.completed > 0) metrics.age = Clock::now() - latest_began_;
  return metrics;
}

}  // namespace millrace::detail
