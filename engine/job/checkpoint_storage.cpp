#include <millrace/engine/job/checkpoint_storage.hpp>

#include <millrace/engine/base/text.hpp>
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
      for (const StateSpec::SectionSpec& section : make.state()->sections) require_savable(section.schema());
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

CheckpointStorage::CheckpointStorage(const Graph& graph, const Plan& plan, JobDriver& job)
    : job_(job),
      options_(job.settings().checkpoints),
      files_(*job.settings().files),
      catalog_(graph),
      origin_{0, options_.discarded, options_.reset_watermark} {
  require_fit_for_checkpoints(plan, options_);
  if (!options_.folder.empty()) folder_.emplace(files_, options_.folder);
  job.directives().catalog = &catalog_;
  job.directives().barrier = folder_ ? folder_->last_number() : 0;
  for (const Step& step : plan.steps) {
    if (step.node.sink.is_transactional) transactional_sink_ = step.node.name;
  }
}

bool CheckpointStorage::choose_source() {
  const bool is_directed = !options_.restore_from.empty() && !has_run_;
  try {
    source_ = folder_ ? folder_->open_newest() : nullptr;
  } catch (const DamagedCheckpoint&) {
    if (!is_directed) throw;
  }
  if (is_directed) {
    auto given = CheckpointFile::open(files_, checkpoint_at(files_, options_.restore_from));
    origin_.checkpoint = given->manifest().identity;
    if (!source_ || source_->manifest().origin.checkpoint != origin_.checkpoint) {
      source_ = std::move(given);
      return false;
    }
  }
  if (source_ && !folder_->damage().empty()) allow_fallback();
  return source_ && folder_->damage().empty();
}

void CheckpointStorage::allow_fallback() const {
  if (transactional_sink_.empty())
    return job_.logger().warning("{}falling back to {}", folder_->damage(), source_->path());
  throw DamagedCheckpoint(
      "{0}\"{1}\" may have committed what came after {2}, and would write that again. To go back there all the same, "
      "pass --restore-from {2}, or call restore_from().",
      folder_->damage(), transactional_sink_, source_->path());
}

void CheckpointStorage::recover() {
  Directives& directives = job_.directives();
  directives.pending = nullptr;
  file_.reset();
  directives.recovery = nullptr;
  recovery_.reset();
  source_.reset();
  resumption_.reset();
  const bool is_newest = choose_source();
  if (!source_ && has_run_) throw Error("the checkpoints in {} have gone.", options_.folder);
  if (!source_) return;

  const Manifest& manifest = source_->manifest();
  directives.barrier = std::max(directives.barrier.load(), manifest.number);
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
  directives.recovery = &recovery_.emplace(catalog_, manifest, *source_, std::move(choices));
  needs_first_checkpoint_ = !manifest.finished && !(is_newest && recovery_->is_exact());

  const std::scoped_lock lock(mutex_);
  metrics_.restored_from = source_->path();
  metrics_.had_finished = manifest.finished;
  if (has_run_) ++metrics_.restarts;
}

bool CheckpointStorage::accept_recovery() {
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
  job_.directives().recovery = nullptr;
  recovery_.reset();
  source_.reset();
  return needs_first_checkpoint_;
}

void CheckpointStorage::note_running() {
  has_run_ = true;
  discard_again_.clear();
}

bool CheckpointStorage::reconsider(const std::exception_ptr& refusal) {
  const std::optional<std::string> id = mismatched_id(refusal);
  if (!id || !std::ranges::contains(options_.discarded, *id) || std::ranges::contains(discard_again_, *id))
    return false;
  discard_again_.push_back(*id);
  return true;
}

std::shared_ptr<PendingCheckpoint> CheckpointStorage::begin(Checkpoint checkpoint) {
  file_begun_at_ = Clock::now();
  // A job that only restores has no folder, and its checkpoints only let sinks commit.
  if (folder_) with_write_signals_blocked([&] { file_ = folder_->begin(checkpoint.number); });
  const std::shared_ptr<BlockStore> store =
      file_ ? std::shared_ptr<BlockStore>(file_) : std::make_shared<MemoryBlocks>();
  const bool is_finished = checkpoint.is_last && job_.outcome().end == End::complete;
  return std::make_shared<PendingCheckpoint>(store, catalog_.nodes(),
                                             PendingCheckpoint::Purpose{checkpoint, file_ && !is_finished});
}

void CheckpointStorage::complete(PendingCheckpoint& pending) {
  const std::shared_ptr<CheckpointFile> file = std::exchange(file_, nullptr);
  with_write_signals_blocked([&] {
    if (file) return store(pending, *file);
    pending.finish();
  });
  latest_ = file;
  if (file && pending.purpose().checkpoint.is_last && !file->manifest().finished)
    job_.logger().info("job \"{}\" has stopped, and will resume from {}", job_.settings().name, file->path());
  const std::scoped_lock lock(mutex_);
  ++metrics_.completed;
  metrics_.bytes = file ? file->size() : 0;
  metrics_.duration = Clock::now() - file_begun_at_;
  latest_began_ = file_begun_at_;
}

void CheckpointStorage::store(PendingCheckpoint& pending, CheckpointFile& file) {
  const Checkpoint checkpoint = pending.purpose().checkpoint;
  std::random_device random;
  Manifest manifest{.job = job_.settings().name,
                    .number = checkpoint.number,
                    .identity = std::uint64_t{random()} << 32 | random() | 1,
                    .time = std::chrono::floor<Duration>(std::chrono::system_clock::now()),
                    .finished = !pending.purpose().needs_keys,
                    .key_groups = kKeyGroups,
                    .program = catalog_.program(),
                    .origin = origin_};
  std::vector<SavedOperator> saved = pending.finish();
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

void CheckpointStorage::keep_latest(const std::string& path) const {
  with_write_signals_blocked([&] { latest_->copy_to(path); });
}

void CheckpointStorage::conclude() {
  try {
    const bool finished = latest_ ? latest_->manifest().finished : had_finished() && options_.restore_from.empty();
    if (finished && folder_ && !job_.halted()) folder_->mark_published();
  } catch (...) {
    job_.fail(std::current_exception());
  }
  job_.directives().pending = nullptr;
  file_.reset();
  latest_.reset();
  folder_.reset();
}

CheckpointMetrics CheckpointStorage::metrics() const {
  const std::scoped_lock lock(mutex_);
  CheckpointMetrics metrics = metrics_;
  if (metrics.completed > 0) metrics.age = Clock::now() - latest_began_;
  return metrics;
}

}  // namespace millrace::detail
