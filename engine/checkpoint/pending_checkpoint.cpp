#include <millrace/engine/checkpoint/pending_checkpoint.hpp>

#include <algorithm>

namespace millrace::detail {

void PendingCheckpoint::add(std::size_t node, Section section) {
  const std::scoped_lock lock(mutex_);
  std::vector<Section>& sections = operators_[node].sections;
  const auto same = std::ranges::find_if(sections, [&](const Section& other) {
    return other.name == section.name && other.role == section.role && other.lent == section.lent &&
           other.schema == section.schema;
  });
  if (same == sections.end()) return sections.push_back(std::move(section));
  same->blocks.insert(same->blocks.end(), section.blocks.begin(), section.blocks.end());
}

void PendingCheckpoint::count_subtask(std::size_t node, bool ended) {
  const std::scoped_lock lock(mutex_);
  ++operators_[node].subtasks;
  if (ended) ++operators_[node].ended_subtasks;
}

std::uint32_t PendingCheckpoint::subtasks_counted(std::size_t node) const {
  const std::scoped_lock lock(mutex_);
  return operators_[node].subtasks;
}

void PendingCheckpoint::note_safety(std::size_t node, Safety safety) {
  const std::scoped_lock lock(mutex_);
  safety_[node] = {std::min(safety_[node].safe, safety.safe), safety_[node].holds_records || safety.holds_records};
}

std::vector<Safety> PendingCheckpoint::safety_by_node() const {
  const std::scoped_lock lock(mutex_);
  return safety_;
}

void PendingCheckpoint::before_completing(std::function<void()> action) {
  const std::scoped_lock lock(mutex_);
  actions_.push_back(std::move(action));
}

void PendingCheckpoint::keep_alive(std::shared_ptr<void> value) {
  const std::scoped_lock lock(mutex_);
  kept_alive_.push_back(std::move(value));
}

std::vector<SavedOperator> PendingCheckpoint::finish() {
  for (const std::function<void()>& action : std::exchange(actions_, {})) action();
  for (SavedOperator& saved : operators_) {
    for (Section& section : saved.sections) std::ranges::stable_sort(section.blocks, {}, &Block::first);
  }
  return std::move(operators_);
}

}  // namespace millrace::detail
