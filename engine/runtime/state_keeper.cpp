#include <millrace/engine/runtime/state_keeper.hpp>

#include <millrace/engine/checkpoint/recovery.hpp>

#include <algorithm>

namespace millrace::detail {

std::optional<Restored> StateKeeper::saved_state(const FaultSite& site) {
  Recovery* const recovery = site.subtask.job.directives().recovery;
  return recovery != nullptr ? recovery->restore(site.step, site.subtask.index) : std::nullopt;
}

bool StateKeeper::keep(KeptState state, const FaultSite& site) {
  if (is_open_) throw Error("keep(\"{}\") is called after open(). Call it there.", state.name);
  if (std::ranges::contains(kept_, state.name, &KeptState::name))
    throw Error("two variables are kept as \"{}\". Rename one.", state.name);
  if (Catalog* const catalog = site.subtask.job.directives().catalog) {
    require_savable(state.schema());
    catalog->note_kept(site.step.id, state.name);
  }
  const auto restore = std::exchange(state.restore, nullptr);
  const KeptState& kept = kept_.emplace_back(std::move(state));
  const std::optional<Restored> restored = saved_state(site);
  if (!restored) return false;
  restored->for_each_section(kept.name, Section::Role::kept, [&](const Section& /*section*/) {
    if (kept.follows_rescale || restored->has_same_parallelism()) return;
    restored->refuse(
        fmt::format("its parallelism was {}, and is now {}, and keep(\"{}\") has no function to merge with",
                    restored->saved().subtasks, site.step.parallelism, kept.name));
  });
  return restore(*restored);
}

bool StateKeeper::restore(Operator& target, const FaultSite& site) {
  is_open_ = true;
  const std::optional<Restored> restored = saved_state(site);
  if (!restored) return false;
  for (const Section& section : restored->saved().sections) {
    const bool concerns_it =
        section.role == Section::Role::kept &&
        std::ranges::any_of(section.blocks, [&](const Block& piece) { return restored->inherits(piece); });
    if (concerns_it && !std::ranges::contains(kept_, section.name, &KeptState::name))
      restored->refuse(fmt::format("its function no longer keeps \"{}\"", section.name));
  }
  target.restore(*restored);
  return restored->had_ended();
}

void StateKeeper::prepare_commit(Operator& target, PendingCheckpoint& pending, const Step& step, End end) const {
  const CheckpointNumber safe = target.prepare_commit(pending.purpose().checkpoint);
  const StateSpec* const spec = step.node.make_operator.state();
  const bool has_state = step.node.waits_for_end || (spec != nullptr && spec->is_keyed()) || keeps_state();
  pending.note_safety(step.id, {end == End::cut_short ? 0 : safe, has_state && end != End::complete});
}

void StateKeeper::save(Operator& target, const std::shared_ptr<PendingCheckpoint>& pending, const FaultSite& site) {
  Snapshot& snapshot = snapshot_.emplace(pending, site.step.id, site.subtask.index);
  target.save(snapshot);
  for (const KeptState& state : kept_) state.save(snapshot);
}

bool StateKeeper::advance() {
  if (snapshot_ && !snapshot_->advance()) snapshot_.reset();
  return is_saving();
}

}  // namespace millrace::detail
