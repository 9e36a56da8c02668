#pragma once

#include <millrace/engine/cluster/cluster.hpp>
#include <millrace/engine/graph/placement.hpp>
#include <millrace/engine/runtime/worker.hpp>
#include <millrace/engine/serialization/codec.hpp>

#include <condition_variable>
#include <functional>
#include <shared_mutex>
#include <unordered_map>

namespace millrace::detail {

/// Names the two ends of one conversation. Every rank makes the same ones in the same order, and so numbers them alike.
using Address = std::uint32_t;

/// A message that has arrived.
struct Mail : Transport::Message {
  struct Header {
    std::uint32_t deployment;
    Address address;
  };

  Header header() const { return Decoder(bytes.bytes()).read_plain<Header>(); }
  Decoder body() const { return Decoder(bytes.bytes().substr(sizeof(Header))); }
};

/// Hands a job's messages to whoever listens for them. Workers do that between their steps, which spares a switch of
/// threads for each batch. A thread of its own stands in while they are asleep or in a long call.
///
/// Threads: any. Handlers run one at a time, must not wait for other ranks, and may send.
class Network final : public Poller {
 public:
  /// May move from the mail.
  using Handler = std::function<void(Mail& mail)>;

  /// For orders and reports. Any other address belongs to one deployment.
  static constexpr Address kControl = 0;

  /// `on_error` is given what a handler throws.
  Network(Cluster& cluster, std::function<void(std::exception_ptr)> on_error);
  ~Network() override;

  const Placement& placement() const { return placement_; }

  /// From now on, mail from earlier deployments is dropped.
  void set_deployment(std::uint32_t number) { deployment_ = number; }
  std::uint32_t deployment() const { return deployment_; }
  bool is_current(const Mail& mail) const { return mail.header().deployment == deployment_; }

  /// Mail that came before its handler is handed to it now.
  void listen(Address address, Handler handler);
  void stop_listening(Address address);

  /// A message for the caller to go on with, and then send.
  Encoder compose(Address address);
  void send(int rank, Encoder message);
  void recycle(Mail mail) { transport_->recycle(std::move(mail.bytes)); }

  template <class T>
  void send(int rank, Address address, const T& value) {
    Encoder message = compose(address);
    encode(message, value);
    send(rank, std::move(message));
  }

  template <class T>
  void send_to_others(Address address, const T& value) {
    for (int rank = 0; rank < placement_.ranks; ++rank) {
      if (rank != placement_.rank) send(rank, address, value);
    }
  }

  bool run(bool worked) override;

  /// Waits for every rank to do the same. Whatever is sent after that is dropped.
  void close();

 private:
  bool poll();
  void deliver(Mail& mail);
  void stand_in();
  void rouse();

  Placement placement_;
  std::unique_ptr<Transport> transport_;
  std::function<void(std::exception_ptr)> on_error_;
  std::atomic<std::uint32_t> deployment_{0};
  std::atomic<int> farewells_{0};
  std::atomic<bool> is_closed_{false};
  std::shared_mutex sending_;  // Held exclusively to close.

  std::mutex receiving_;
  std::unordered_map<Address, Handler> handlers_;
  std::vector<Mail> early_;

  std::atomic<Clock::time_point> last_activity_{Clock::now()};
  std::atomic<bool> was_helped_{false};
  std::atomic<bool> is_dozing_{false};
  std::mutex sleep_mutex_;
  std::condition_variable roused_;
  std::thread thread_;
};

/// Listens at an address for as long as it lives. Make it the last member of what its handler uses.
class Subscriber {
 public:
  Subscriber(Network& network, Address address, Network::Handler handler) : network_(network), address_(address) {
    network.listen(address, std::move(handler));
  }
  Subscriber(const Subscriber&) = delete;
  Subscriber& operator=(const Subscriber&) = delete;
  ~Subscriber() { network_.stop_listening(address_); }

 private:
  Network& network_;
  Address address_;
};

/// The far end of a conversation.
struct Peer {
  Encoder compose() const { return network.compose(address); }
  void send(Encoder message) const { network.send(rank, std::move(message)); }
  void tell(const auto& value) const { network.send(rank, address, value); }

  Network& network;
  int rank;
  Address address;
};

}  // namespace millrace::detail
