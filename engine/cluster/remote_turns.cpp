#include <millrace/engine/cluster/remote_turns.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

/// Enough that a borrower has the next turn in hand while rank 0 is busy with one of its own.
constexpr int kTurnsAhead = 3;

}  // namespace

Lender::Account::Account(Lender& lender, const Peer& borrower, std::atomic<bool>& flag)
    : peer(borrower),
      has_work(flag),
      subscriber(peer.network, peer.address, [&lender, index = lender.accounts_.size()](Mail& mail) {
        lender.hear(index, mail.body().read_plain<Row>());
      }) {}

void Lender::add_borrower(const Peer& peer, std::atomic<bool>& has_work) {
  has_work = false;
  accounts_.emplace_back(*this, peer, has_work);
  // The first requests go without saying. They take turns, so that even a short input spreads.
  requests_.clear();
  for (std::size_t request = 0; request < kTurnsAhead * accounts_.size(); ++request)
    requests_.push_back({request % accounts_.size(), 1});
}

void Lender::hear(std::size_t borrower, Row records) {
  {
    const std::scoped_lock lock(mutex_);
    requests_.push_back({borrower, records});
    accounts_[borrower].has_work = --accounts_[borrower].out > 0;
  }
  for (Signal* signal : lenders_) signal->notify();
}

std::optional<Lender::Request> Lender::next_request() const {
  const std::scoped_lock lock(mutex_);
  return requests_.empty() ? std::nullopt : std::optional(requests_.front());
}

void Lender::lend(Turn turn, const std::function<void(Encoder&)>& describe) {
  std::unique_lock lock(mutex_);
  const Request request = requests_.front();
  requests_.pop_front();
  Account& account = accounts_[request.borrower];
  ++account.out;
  account.has_work = true;
  lock.unlock();

  Encoder message = account.peer.compose();
  encode(message, RemoteTurn{turn, request.records});
  describe(message);
  account.peer.send(std::move(message));
}

void Lender::tell_all(const RemoteTurn& remote) const {
  for (const Account& account : accounts_) account.peer.tell(remote);
}

Borrower::Borrower(const Peer& lender, Signal& signal)
    : lender_(lender), subscriber_(lender.network, lender.address, [this, &signal](Mail& mail) {
        const std::scoped_lock lock(mutex_);
        waiting_.push_back(std::move(mail));
        signal.notify();
      }) {}

const Mail* Borrower::peek() {
  const std::scoped_lock lock(mutex_);
  return waiting_.empty() ? nullptr : &waiting_.front();
}

void Borrower::pop() {
  const std::scoped_lock lock(mutex_);
  lender_.network.recycle(std::move(waiting_.front()));
  waiting_.pop_front();
}

}  // namespace millrace::detail
