#pragma once

#include <millrace/api/aggregations.hpp>
#include <millrace/api/data_stream.hpp>
#include <millrace/operators/keyed/queried.hpp>

namespace millrace {

/// The results of an aggregation whose state the host program can ask for. It is a stream like any other, and needs a
/// sink, if only discard(). Copies stand for the same operator.
template <class K, class T>
class QueryableStream : public DataStream<T> {
 public:
  QueryableStream(detail::Stream stream, std::shared_ptr<detail::QueryMailbox> mailbox)
      : DataStream<T>(std::move(stream)), mailbox_(std::move(mailbox)) {}

  /// The key's result so far, or nothing if it has had no record. Any thread but the job's own may call it.
  ///
  /// It waits until the key's subtask is between two batches, also through a rescale or a restart. Records take no
  /// lock. Throws Error if the job is not running, the operator's input has ended, or no answer comes within `timeout`.
  std::optional<T> get(const K& key, Duration timeout = std::chrono::seconds(10)) const {
    std::optional<T> answer;
    if (const std::optional<std::string> obstacle = mailbox_->ask(detail::hash_key(key), &key, &answer, timeout))
      throw Error("get() has no answer: {}. A thread that polls can call try_get().", *obstacle);
    return answer;
  }

  /// Likewise, but gives nothing in those three cases too. It suits a thread that polls as the job comes and goes.
  std::optional<T> try_get(const K& key, Duration timeout = std::chrono::seconds(10)) const {
    std::optional<T> answer;
    mailbox_->ask(detail::hash_key(key), &key, &answer, timeout);
    return answer;
  }

  /// As on any stream.
  QueryableStream name(std::string name) const { return {DataStream<T>::name(std::move(name)).untyped(), mailbox_}; }
  QueryableStream uid(std::string uid) const { return {DataStream<T>::uid(std::move(uid)).untyped(), mailbox_}; }
  QueryableStream set_parallelism(int parallelism) const {
    return {DataStream<T>::set_parallelism(parallelism).untyped(), mailbox_};
  }

 private:
  std::shared_ptr<detail::QueryMailbox> mailbox_;
};

/// A keyed stream whose next aggregation gives a QueryableStream. `kAtEnd` says whether that emits only final totals.
template <class K, class T, class KeyOf, bool kAtEnd>
class Queryable : public detail::Aggregations<Queryable<K, T, KeyOf, kAtEnd>, K, T, KeyOf> {
 public:
  Queryable(detail::Stream stream, KeyOf key_of) : stream_(std::move(stream)), key_of_(std::move(key_of)) {}

 private:
  friend detail::Aggregations<Queryable, K, T, KeyOf>;
  static constexpr bool kCountsWithKey = true;
  static constexpr detail::Extent kExtent = kAtEnd ? detail::Extent::whole_input : detail::Extent::records_so_far;

  template <class Result>
  using StreamOf = QueryableStream<K, Result>;

  template <class Aggregator, class Given>
  auto run(const char* kind, Given given) const {
    using Result = Aggregator::Result;
    constexpr bool kFits = detail::EmitsAndKeeps<Aggregator>;
    static_assert(kFits, "queryable() answers with a copy of a key's result, so it needs records that can be copied.");
    if constexpr (kFits && detail::check_output<T, Result>()) {
      using Base = detail::Aggregation<K, T, KeyOf, Aggregator, kAtEnd>;
      const auto mailbox = std::make_shared<detail::QueryMailbox>();
      detail::Node node =
          mailbox->node(kind, detail::factory_for<detail::Queried<K, Base>>(std::move(given), key_of_, mailbox));
      node.waits_for_end = kAtEnd;
      return StreamOf<Result>(stream_.then(std::move(node), detail::kRecordType<Result>), mailbox);
    } else {
      return detail::Mistake{};
    }
  }

  detail::Stream stream_;
  KeyOf key_of_;
};

}  // namespace millrace
