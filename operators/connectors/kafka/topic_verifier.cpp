#include <millrace/operators/connectors/kafka/topic_verifier.hpp>

#include <millrace/engine/base/error.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

constexpr std::chrono::seconds kLongestCheck{5};

/// A check fetches a batch from each partition that has moved, so this limits the traffic that checks add.
constexpr std::chrono::milliseconds kIntervalPerPartition{250};
constexpr std::chrono::milliseconds kShortestInterval{1000};

}  // namespace

TopicVerifier::TopicVerifier(const KafkaClient& client, std::chrono::milliseconds longest_interval)
    : client_(client),
      longest_interval_(longest_interval),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

Fingerprints TopicVerifier::note(const Fingerprints& latest) {
  const std::scoped_lock lock(mutex_);
  Fingerprints trusted;
  for (const auto& [partition, fingerprint] : latest) {
    const auto [entry, is_new] = trusted_.try_emplace(partition, fingerprint);
    if (fingerprint.hash && !entry->second.hash) entry->second = fingerprint;
    if (fingerprint.hash) latest_[partition] = fingerprint;
    if (is_new && !fingerprint.hash && fingerprint.offset >= 0) {
      is_due_ = true;  // The check will read its hash.
      woken_.notify_one();
    }
    trusted.insert(*entry);
  }
  return trusted;
}

void TopicVerifier::check_soon() {
  const std::scoped_lock lock(mutex_);
  is_due_ = true;
  woken_.notify_one();
}

void TopicVerifier::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    {
      std::unique_lock lock(mutex_);
      const auto interval = std::max(kShortestInterval, std::ssize(trusted_) * kIntervalPerPartition);
      woken_.wait_for(lock, stop, std::min(interval, longest_interval_), [this] { return is_due_; });
    }
    try {
      if (!stop.stop_requested()) check_now(stop);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): like a check that gets no answer, it is made again
    }
  }
}

void TopicVerifier::check_now(const std::stop_token& interrupt) {
  const std::scoped_lock checking(checking_mutex_);
  std::unique_lock lock(mutex_);
  const Fingerprints latest = latest_;
  Fingerprints known = trusted_;
  // Where nothing has been read since the last check, nothing can have been skipped.
  if (!std::exchange(is_due_, false))
    std::erase_if(
        known, [&](const auto& each) { return !latest.contains(each.first) || latest.at(each.first) == each.second; });
  lock.unlock();
  const std::optional<Fingerprints> found = read_again(client_, known, kLongestCheck, interrupt);
  lock.lock();
  if (found && !difference_) difference_ = find_difference(known, *found);
  if (!found || difference_) return;
  for (const auto& [partition, fingerprint] : *found) trusted_[partition] = fingerprint;
  for (const auto& [partition, fingerprint] : latest) trusted_[partition] = fingerprint;
}

void TopicVerifier::require_same_topics() const {
  const std::scoped_lock lock(mutex_);
  if (difference_) throw Error("{}. {}", *difference_, kHowToReadANewTopic);
}

}  // namespace millrace::detail
