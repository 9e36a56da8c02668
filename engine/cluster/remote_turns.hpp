#pragma once

#include <millrace/engine/cluster/network.hpp>
#include <millrace/engine/exchange/channel.hpp>

#include <deque>

namespace millrace::detail {

// How the subtasks of one ordered input share it across processes. Rank 0 has the input and numbers its turns. A
// subtask elsewhere asks for a few ahead, and is sent them: a run of indexes, or a block of text or its place in a
// file.

/// Leads each message to a receiver. The source's own description follows a turn.
struct RemoteTurn {
  Turn turn = 0;
  Row records = 0;  ///< As were asked for.
  bool is_barrier = false;
  End end = End::open;

  MILLRACE_SAVED_FIELDS(RemoteTurn, turn, records, is_barrier, end)
};

/// Rank 0's side, which the source's subtasks there share. Threads: any, but only the one that has the turn may
/// dispatch.
class TurnDispatcher {
 public:
  struct Request {
    std::size_t receiver;
    Row records;
  };

  /// Call both before any worker starts. `has_work` shows whether the receiver has a turn in hand.
  void add_local_subtask(Signal& signal) { local_subtasks_.push_back(&signal); }
  void add_receiver(const Peer& peer, std::atomic<bool>& has_work);

  std::optional<Request> next_request() const;

  /// Answers next_request() with this turn. `describe` writes the turn.
  void dispatch(Turn turn, const std::function<void(Encoder&)>& describe);

  /// Sends a barrier, or the end of the input, to every receiver.
  void tell_all(const RemoteTurn& message) const;

 private:
  struct Remote {
    Remote(TurnDispatcher& dispatcher, const Peer& receiver, std::atomic<bool>& flag);

    Peer peer;
    std::atomic<bool>& has_work;
    int out = 0;
    Subscriber subscriber;
  };

  void hear(std::size_t receiver, Row records);

  std::vector<Signal*> local_subtasks_;
  mutable std::mutex mutex_;
  std::deque<Request> requests_;
  std::deque<Remote> remotes_;
};

/// One subtask's side elsewhere. Threads: that subtask.
class TurnReceiver {
 public:
  TurnReceiver(const Peer& dispatcher, Signal& signal);

  /// The oldest message, which starts with a RemoteTurn. Null if there is none.
  const Mail* peek();
  void pop();

  /// After each turn: asks for another.
  void ask(Row records) const { dispatcher_.tell(records); }

 private:
  Peer dispatcher_;
  std::mutex mutex_;
  std::deque<Mail> waiting_;
  Subscriber subscriber_;
};

}  // namespace millrace::detail
