#pragma once

#include <millrace/engine/exchange/channel.hpp>

#include <mutex>
#include <optional>
#include <vector>

namespace millrace::detail {

/// Lets the subtasks of one ordered input take its turns, one subtask at a time.
///
/// Each takes one of the first turns, so that even a short input spreads. After that, whichever is free takes the next.
class TurnCounter {
 public:
  /// Returns the new member's number. Call it before any worker starts.
  std::size_t join(Signal& signal);

  /// The right to take the next turn, and its number. If refused, the member is notified when to try again.
  std::optional<Turn> claim(std::size_t member);

  /// Gives back the right that claim() gave. The number is used up only if a turn was `taken`.
  void release(bool taken);

  /// Instead of release(): there will be no more turns.
  void finish(End end);

  End end() const;

  /// Instead of release(): every member is to send this barrier before it takes another turn.
  void cut(std::uint64_t barrier);
  std::uint64_t last_cut() const;

  /// The member has run its chain on the turn that it claimed.
  void complete(std::size_t member);

  /// Whether others are still on turns before the one that this member is on.
  bool earlier_turns_running(std::size_t member) const;

 private:
  struct Member {
    Signal* signal;
    bool waiting = false;
    std::optional<Turn> running{};
  };

  mutable std::mutex mutex_;
  std::vector<Member> members_;
  Turn next_ = 0;
  bool claimed_ = false;
  std::uint64_t last_cut_ = 0;
  End end_ = End::open;
};

}  // namespace millrace::detail
