#include <millrace/engine/cluster/remote_turns.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

/// Enough that a receiver has the next turn in hand while rank 0 is busy with one of its own.
constexpr int kTurnsAhead = 3;

}  // namespace

TurnDispatcher::Remote::Remote(TurnDispatcher& dispatcher, const Peer& receiver, std::atomic<bool>& flag)
    : peer(receiver),
      has_work(flag),
      subscriber(peer.network, peer.address, [&dispatcher, index = dispatcher.remotes_.size()](Mail& mail) {
        dispatcher.hear(index, mail.body().read_plain<Row>());
      }) {}

void TurnDispatcher::add_receiver(const Peer& peer, std::atomic<bool>& has_work) {
  has_work = false;
  remotes_.emplace_back(*this, peer, has_work);
  // The first requests go without saying. They take turns, so that even a short input spreads.
  requests_.clear();
  for (std::size_t request = 0; request < kTurnsAhead * remotes_.size(); ++request)
    requests_.push_back({request % remotes_.size(), 1});
}

void TurnDispatcher::hear(std::size_t receiver, Row records) {
  {
    const std::scoped_lock lock(mutex_);
    requests_.push_back({receiver, records});
    remotes_[receiver].has_work = --remotes_[receiver].out > 0;
  }
  for (Signal* signal : local_subtasks_) signal->notify();
}

std::optional<TurnDispatcher::Request> TurnDispatcher::next_request() const {
  const std::scoped_lock lock(mutex_);
  return requests_.empty() ? std::nullopt : std::optional(requests_.front());
}

void TurnDispatcher::dispatch(Turn turn, const std::function<void(Encoder&)>& describe) {
  std::unique_lock lock(mutex_);
  const Request request = requests_.front();
  requests_.pop_front();
  Remote& remote = remotes_[request.receiver];
  ++remote.out;
  remote.has_work = true;
  lock.unlock();

  Encoder message = remote.peer.compose();
  encode(message, RemoteTurn{turn, request.records});
  describe(message);
  remote.peer.send(std::move(message));
}

void TurnDispatcher::tell_all(const RemoteTurn& message) const {
  for (const Remote& remote : remotes_) remote.peer.tell(message);
}

TurnReceiver::TurnReceiver(const Peer& dispatcher, Signal& signal)
    : dispatcher_(dispatcher), subscriber_(dispatcher.network, dispatcher.address, [this, &signal](Mail& mail) {
        const std::scoped_lock lock(mutex_);
        waiting_.push_back(std::move(mail));
        signal.notify();
      }) {}

const Mail* TurnReceiver::peek() {
  const std::scoped_lock lock(mutex_);
  return waiting_.empty() ? nullptr : &waiting_.front();
}

void TurnReceiver::pop() {
  const std::scoped_lock lock(mutex_);
  dispatcher_.network.recycle(std::move(waiting_.front()));
  waiting_.pop_front();
}

}  // namespace millrace::detail
