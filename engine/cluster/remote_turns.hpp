#pragma once

#include <millrace/engine/cluster/network.hpp>
#include <millrace/engine/exchange/channel.hpp>

#include <deque>

namespace millrace::detail {

// How the subtasks of one ordered input share it across processes. Rank 0 has the input and numbers its turns. A
// subtask elsewhere asks for a few ahead, and is lent them: a run of indexes, or a block of text or its place in a
// file.

/// Leads each message to a borrower. The source's own description follows a turn.
struct RemoteTurn {
  Turn turn = 0;
  Row records = 0;  ///< As were asked for.
  bool is_barrier = false;
  End end = End::open;

  MILLRACE_SAVED_FIELDS(RemoteTurn, turn, records, is_barrier, end)
};

/// Rank 0's side, which the source's subtasks there share. Threads: any, but only the one that has the turn may lend.
class Lender {
 public:
  struct Request {
    std::size_t borrower;
    Row records;
  };

  /// Call both before any worker starts. `has_work` shows whether the borrower has a turn in hand.
  void add_lender(Signal& signal) { lenders_.push_back(&signal); }
  void add_borrower(const Peer& peer, std::atomic<bool>& has_work);

  std::optional<Request> next_request() const;

  /// Meets that request. `describe` writes the turn.
  void lend(Turn turn, const std::function<void(Encoder&)>& describe);

  /// For a barrier or the end.
  void tell_all(const RemoteTurn& remote) const;

 private:
  struct Account {
    Account(Lender& lender, const Peer& borrower, std::atomic<bool>& flag);

    Peer peer;
    std::atomic<bool>& has_work;
    int out = 0;
    Subscriber subscriber;
  };

  void hear(std::size_t borrower, Row records);

  std::vector<Signal*> lenders_;
  mutable std::mutex mutex_;
  std::deque<Request> requests_;
  std::deque<Account> accounts_;
};

/// One subtask's side elsewhere. Threads: that subtask.
class Borrower {
 public:
  Borrower(const Peer& lender, Signal& signal);

  /// The oldest message, which starts with a RemoteTurn. Null if there is none.
  const Mail* peek();
  void pop();

  /// After each turn: asks for another.
  void ask(Row records) const { lender_.tell(records); }

 private:
  Peer lender_;
  std::mutex mutex_;
  std::deque<Mail> waiting_;
  Subscriber subscriber_;
};

}  // namespace millrace::detail
