#pragma once

#include <millrace/api/aggregations.hpp>
#include <millrace/api/count_windows.hpp>
#include <millrace/api/queryable.hpp>
#include <millrace/api/windowed_stream.hpp>
#include <millrace/operators/joins/interval_join.hpp>
#include <millrace/operators/keyed/aggregation.hpp>
#include <millrace/operators/keyed/keyed_process.hpp>

namespace millrace {

template <class K, class Left, class Right, class KeyOf>
class JoinedStreams;

template <class K, class Left, class Right, class KeyOf, bool kAsOf, detail::Outer kOuter>
class TimeJoin;

/// A keyed stream whose aggregations emit one result for each key, when the input ends. After a stop they emit none.
template <class K, class T, class KeyOf>
class UntilEnd : public detail::Aggregations<UntilEnd<K, T, KeyOf>, K, T, KeyOf> {
 public:
  UntilEnd(detail::Stream stream, KeyOf key_of) : stream_(std::move(stream)), key_of_(std::move(key_of)) {}

  /// See KeyedStream::queryable().
  Queryable<K, T, KeyOf, true> queryable() const { return {stream_, key_of_}; }

  using detail::Aggregations<UntilEnd, K, T, KeyOf>::top_n;

 private:
  friend detail::Aggregations<UntilEnd, K, T, KeyOf>;

  static constexpr bool kCountsWithKey = true;
  static constexpr detail::Extent kExtent = detail::Extent::whole_input;

  template <class Result>
  using StreamOf = DataStream<Result>;

  template <class Aggregator, class Given>
  auto run(const char* kind, Given given) const {
    using Result = Aggregator::Result;
    detail::check_output<T, Result>();
    detail::Node node{
        kind, detail::factory_for<detail::Aggregation<K, T, KeyOf, Aggregator, true>>(std::move(given), key_of_)};
    node.waits_for_end = true;
    return StreamOf<Result>(stream_.then(std::move(node), detail::kRecordType<Result>));
  }

  detail::Stream stream_;
  KeyOf key_of_;
};

/// A stream partitioned by key. Its aggregations are rolling: each record emits its key's result so far.
///
/// `KeyOf` is the key function's own type, so that it inlines. Every keyed stream converts to `KeyedStream<K, T>`,
/// which costs an indirect call and a copy of the key for each record.
template <class K, class T, class KeyOf>
class KeyedStream : public DataStream<T>, public detail::Aggregations<KeyedStream<K, T, KeyOf>, K, T, KeyOf> {
 public:
  KeyedStream(detail::Stream stream, KeyOf key_of) : DataStream<T>(std::move(stream)), key_of_(std::move(key_of)) {}

  template <class OtherKeyOf>
    requires std::same_as<KeyOf, std::function<K(const T&)>>
  KeyedStream(const KeyedStream<K, T, OtherKeyOf>& other)  // NOLINT(google-explicit-constructor)
      : KeyedStream(other.untyped(),
                    [key_of = other.key_function()](const T& record) mutable { return K(key_of(record)); }) {}

  /// Makes the next aggregation emit final totals, and no running ones.
  UntilEnd<K, T, KeyOf> until_end() const { return {this->stream_, key_of_}; }

  /// Lets the host program ask the next aggregation for a key's result so far. Records cost no more.
  Queryable<K, T, KeyOf, false> queryable() const { return {this->stream_, key_of_}; }

  /// Groups each key's records `size` at a time. A window that is not full when the input ends does not fire.
  CountWindows<K, T, KeyOf, false> count_window(std::int64_t size) const {
    return {this->stream_, key_of_, size, size};
  }

  /// On every `slide`-th record of a key, fires with its last `size` records, or fewer at the start. It keeps those.
  CountWindows<K, T, KeyOf, true> count_window(std::int64_t size, std::int64_t slide) const {
    static_assert(detail::Copyable<T>, "A sliding count window needs records that can be copied.");
    return {this->stream_, key_of_, size, slide};
  }

  /// Cuts each key's records into windows: tumbling(), sliding(), daily(), session() or global_window().
  template <class Windows>
  WindowedStream<K, T, KeyOf, Windows> window(Windows windows) const {
    static_assert(std::same_as<Windows, FixedWindows> || detail::kIsInstance<Windows, SessionWindows>,
                  "window(windows) needs one of millrace::tumbling, sliding, daily, session and global_window.");
    return {this->stream_, key_of_, std::move(windows)};
  }

  /// Passes each key's first record. It remembers every key, unless a `ttl` lets it forget one after a while.
  DataStream<T> distinct(std::optional<Ttl> ttl = std::nullopt) const {
    using Operator = detail::KeyedProcess<K, T, KeyOf, T, detail::FirstOfKey>;
    return this->template then<T, Operator>(
        {.kind = "distinct", .time = {.reads = ttl && ttl->domain == TimeDomain::event, .handles_ticks = true}},
        detail::FirstOfKey{ttl}, key_of_);
  }

  /// Calls `function(record, context)`. The context emits, reaches side outputs, and has the key, its state and its
  /// timers. Late records are handed to it like any others.
  template <class Out = void, class Given>
  auto process(Given function) const {
    using F = detail::FunctionOf<Given>;
    constexpr bool kFits =
        requires { requires !std::is_void_v<Out> && detail::Accepts<F, T, KeyedProcessContext<K, Out>&>; };
    static_assert(kFits,
                  "process<Out>(function) on a keyed stream needs the output type, and a function that takes the "
                  "stream's record and a millrace::KeyedProcessContext<Key, Out>&.");
    if constexpr (kFits && detail::check_function<Given>()) {
      using Operator = detail::KeyedProcess<K, T, KeyOf, Out, F>;
      return this->template then<Out, Operator>(Operator::process_node(), std::move(function), key_of_);
    } else {
      return detail::Mistake{};
    }
  }

  using DataStream<T>::connect;
  using DataStream<T>::top_n;

  /// Pairs two streams with the same type of key, so that records with equal keys meet in one subtask.
  template <class OtherKey, class Other, class OtherKeyOf>
  auto connect(const KeyedStream<OtherKey, Other, OtherKeyOf>& other) const {
    static_assert(std::same_as<K, OtherKey>, "Two keyed streams that are connected need the same type of key.");
    return ConnectedStreams<T, Other, std::pair<KeyOf, OtherKeyOf>>(*this, other, {key_of_, other.key_function()});
  }

  /// Pairs this stream with one whose records reach every subtask, for process() with BroadcastState.
  template <class Other>
  auto connect(const BroadcastStream<Other>& other) const {
    return ConnectedStreams<T, Other, std::pair<KeyOf, detail::Broadcast>>(*this, other, {key_of_, {}});
  }

  /// Both start a join in windows: go on with `.window(windows)`, and then `.apply(function)` for each pair, or
  /// `.process<Out>(function)` for both sides' records at once.
  template <class Other, class OtherKeyOf>
  auto join(const KeyedStream<K, Other, OtherKeyOf>& other) const {
    return JoinedStreams<K, T, Other, std::pair<KeyOf, OtherKeyOf>>(this->stream_.with_second(other.untyped()),
                                                                    {key_of_, other.key_function()});
  }

  /// The same as join(), by Flink's other name.
  template <class Other, class OtherKeyOf>
  auto co_group(const KeyedStream<K, Other, OtherKeyOf>& other) const {
    return join(other);
  }

  /// Pairs each record with those of `other` that are from `lower` to `upper` later. Either may be negative. A pair has
  /// the later of its two times.
  template <class Other, class OtherKeyOf>
  auto interval_join(const KeyedStream<K, Other, OtherKeyOf>& other, Duration lower, Duration upper) const {
    const detail::Millis from = detail::checked_span(lower, -detail::kTimeLimit, "a join's lower bound");
    return time_join<false>(other, {from, detail::checked_span(upper, from, "a join's upper bound")});
  }

  /// Pairs each record with its key's row of `table` as it stood at the record's time: the latest that is no later. A
  /// pair has the record's time, and waits for both streams' watermarks.
  template <class Other, class OtherKeyOf>
  auto as_of_join(const KeyedStream<K, Other, OtherKeyOf>& table) const {
    return time_join<true>(table, {});
  }

  /// For Millrace's own headers.
  const KeyOf& key_function() const { return key_of_; }

 private:
  friend detail::Aggregations<KeyedStream, K, T, KeyOf>;

  template <bool kAsOf, class Other, class OtherKeyOf>
  auto time_join(const KeyedStream<K, Other, OtherKeyOf>& other, detail::Interval interval) const {
    return TimeJoin<K, T, Other, std::pair<KeyOf, OtherKeyOf>, kAsOf, detail::Outer::none>(
        this->stream_.with_second(other.untyped()), {key_of_, other.key_function()}, interval);
  }

  static constexpr bool kCountsWithKey = true;
  static constexpr detail::Extent kExtent = detail::Extent::records_so_far;

  template <class Result>
  using StreamOf = DataStream<Result>;

  template <class Aggregator, class Given>
  auto run(const char* kind, Given given) const {
    constexpr bool kFits = detail::EmitsAndKeeps<Aggregator>;
    static_assert(kFits,
                  "A rolling aggregation both keeps and emits its result, so it needs records that can be copied; "
                  "until_end() does not.");
    if constexpr (kFits) {
      return this->template then<typename Aggregator::Result, detail::Aggregation<K, T, KeyOf, Aggregator, false>>(
          {kind}, std::move(given), key_of_);
    } else {
      return detail::Mistake{};
    }
  }

  KeyOf key_of_;
};

}  // namespace millrace
