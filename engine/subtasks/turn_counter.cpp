#include <millrace/engine/subtasks/turn_counter.hpp>

#include <algorithm>

namespace millrace::detail {

std::size_t TurnCounter::join(Signal& signal) {
  members_.push_back({&signal});
  return members_.size() - 1;
}

std::optional<Turn> TurnCounter::claim(std::size_t member) {
  const std::scoped_lock lock(mutex_);
  const bool refused = claimed_ || (next_ < members_.size() && next_ != member);
  members_[member].waiting = refused;
  if (refused) return std::nullopt;
  claimed_ = true;
  members_[member].running = next_;
  return next_;
}

void TurnCounter::release(bool taken) {
  std::unique_lock lock(mutex_);
  claimed_ = false;
  if (taken) ++next_;
  // One is enough: that member wakes the next when it has taken its own turn.
  const auto heir = next_ < members_.size() ? members_.begin() + static_cast<std::ptrdiff_t>(next_)
                                            : std::ranges::find(members_, true, &Member::waiting);
  if (heir == members_.end() || !heir->waiting) return;
  heir->waiting = false;
  lock.unlock();
  heir->signal->notify();
}

void TurnCounter::finish(End end) {
  {
    const std::scoped_lock lock(mutex_);
    end_ = end;
  }
  for (const Member& member : members_) member.signal->notify();
}

void TurnCounter::cut(std::uint64_t barrier) {
  {
    const std::scoped_lock lock(mutex_);
    last_cut_ = barrier;
    claimed_ = false;
  }
  for (const Member& member : members_) member.signal->notify();
}

std::uint64_t TurnCounter::last_cut() const {
  const std::scoped_lock lock(mutex_);
  return last_cut_;
}

void TurnCounter::complete(std::size_t member) {
  const std::scoped_lock lock(mutex_);
  members_[member].running.reset();
}

bool TurnCounter::earlier_turns_running(std::size_t member) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(
      members_, [&](const Member& other) { return other.running && other.running < members_[member].running; });
}

End TurnCounter::end() const {
  const std::scoped_lock lock(mutex_);
  return end_;
}

}  // namespace millrace::detail
