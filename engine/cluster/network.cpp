#include <millrace/engine/cluster/network.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

using std::chrono::microseconds;

constexpr Address kFarewell = ~Address{0};

/// A worker with nothing to do goes on looking for this long, since nothing can wake it when a message arrives.
constexpr microseconds kKeenTime{200};

/// The stand-in sleeps for a share of the time that all has been quiet, within these.
constexpr microseconds kShortestSleep{20};
constexpr microseconds kLongestSleep{4000};
constexpr int kQuietTimePerSleep = 8;
constexpr microseconds kSleepWhileHelped{1000};

}  // namespace

Network::Network(Cluster& cluster, std::function<void(std::exception_ptr)> on_error)
    : placement_{cluster.rank(), cluster.ranks()},
      transport_(cluster.connect()),
      on_error_(std::move(on_error)),
      handlers_{{kFarewell, [this](Mail& /*mail*/) { ++farewells_; }}},
      thread_([this] { stand_in(); }) {}

Network::~Network() { close(); }

void Network::listen(Address address, Handler handler) {
  const std::scoped_lock lock(receiving_);
  handlers_[address] = std::move(handler);
  for (Mail& mail : std::exchange(early_, {})) deliver(mail);
}

void Network::stop_listening(Address address) {
  const std::scoped_lock lock(receiving_);
  handlers_.erase(address);
}

Encoder Network::compose(Address address) {
  Encoder message = transport_->take_buffer();
  message.write_plain(Mail::Header{deployment_, address});
  return message;
}

void Network::send(int rank, Encoder message) {
  const std::shared_lock lock(sending_);
  if (is_closed_) return;
  transport_->send(rank, std::move(message));
  if (is_dozing_.load(std::memory_order_relaxed)) rouse();
}

bool Network::poll() {
  const std::unique_lock lock(receiving_, std::try_to_lock);
  bool has_news = false;
  while (std::optional<Transport::Message> message = lock ? transport_->receive() : std::nullopt) {
    Mail mail{*std::move(message)};
    deliver(mail);
    recycle(std::move(mail));
    has_news = true;
  }
  return has_news;
}

void Network::deliver(Mail& mail) try {
  const auto [deployment, address] = mail.header();
  const bool is_timeless = address == kControl || address == kFarewell;
  const auto handler = handlers_.find(address);
  if (handler != handlers_.end() && (is_timeless || deployment == deployment_)) return handler->second(mail);
  if (is_timeless || deployment >= deployment_) early_.push_back(std::move(mail));
} catch (...) {
  on_error_(std::current_exception());
}

bool Network::run(bool worked) {
  was_helped_.store(true, std::memory_order_relaxed);
  if (poll() || worked) {
    last_activity_.store(Clock::now(), std::memory_order_relaxed);
    return true;
  }
  if (Clock::now() - last_activity_.load(std::memory_order_relaxed) < kKeenTime) return std::this_thread::yield(), true;
  was_helped_.store(false, std::memory_order_relaxed);
  rouse();
  return false;
}

void Network::rouse() {
  is_dozing_ = false;
  const std::scoped_lock lock(sleep_mutex_);
  roused_.notify_one();
}

void Network::stand_in() {
  pthread_setname_np(pthread_self(), "millrace-net");
  block_write_signals();
  while (!is_closed_ || farewells_ < placement_.ranks - 1 || transport_->is_busy()) {
    const bool was_helped = was_helped_.exchange(false, std::memory_order_relaxed);
    if (!was_helped && (poll() || transport_->is_busy())) last_activity_ = Clock::now();
    const Clock::duration quiet_time = Clock::now() - last_activity_.load();
    const auto sleep = std::clamp<Clock::duration>(quiet_time / kQuietTimePerSleep, kShortestSleep, kLongestSleep);
    std::unique_lock lock(sleep_mutex_);
    is_dozing_ = !was_helped && sleep > kKeenTime;
    if (roused_.wait_for(lock, was_helped ? kSleepWhileHelped : sleep) == std::cv_status::no_timeout)
      last_activity_ = Clock::now() - kKeenTime;
  }
}

void Network::close() {
  if (const std::scoped_lock lock(sending_); !is_closed_) {
    for (int rank = 0; rank < placement_.ranks; ++rank) {
      if (rank != placement_.rank) transport_->send(rank, compose(kFarewell));
    }
    is_closed_ = true;
  }
  rouse();
  if (thread_.joinable()) thread_.join();
}

}  // namespace millrace::detail
