#pragma once

#include <millrace/api/needs_key.hpp>
#include <millrace/api/rank.hpp>
#include <millrace/api/sinks.hpp>
#include <millrace/api/stream.hpp>
#include <millrace/engine/base/dead_letter.hpp>
#include <millrace/engine/runtime/key_hasher.hpp>
#include <millrace/operators/basic/field.hpp>
#include <millrace/operators/basic/filter.hpp>
#include <millrace/operators/basic/flat_map.hpp>
#include <millrace/operators/basic/map.hpp>
#include <millrace/operators/basic/map_async.hpp>
#include <millrace/operators/basic/top_n.hpp>
#include <millrace/operators/time/event_time.hpp>

namespace millrace {

template <class K, class T, class KeyOf = std::function<K(const T&)>>
class KeyedStream;

template <class T>
class BroadcastStream;

namespace detail {
struct AtEnd;
struct PlainResults;
}  // namespace detail

template <class K, class T, class KeyOf, class Windows, class Trigger = detail::AtEnd,
          class Finisher = detail::PlainResults>
class WindowedStream;

template <class First, class Second, class KeyOf = std::monostate>
class ConnectedStreams;

/// A stream of records of type `T`. It is a cheap handle: each call only adds an operator to the job's graph, and a
/// stream that is used twice feeds both branches with every record.
///
/// Each subtask gets its own copy of a function, which is never called concurrently. A function with
/// `void open(RuntimeContext&)` or `void close()` is a rich function, and has each called once on every copy.
template <class T>
class DataStream : public detail::Sinks<T>, public detail::NeedsKey {
 public:
  using Record = T;
  using detail::Sinks<T>::Sinks;

  /// Replaces each record with `function(record)`. Text views and literals in the result become std::string.
  template <class Given>
  auto map(Given function) const {
    using F = detail::FunctionOf<Given>;
    constexpr bool kFits = requires { requires detail::Accepts<F, T> && !std::is_void_v<detail::ResultOf<F, T>>; };
    static_assert(kFits, "map(function) needs a function that takes the stream's record and returns the new one.");
    if constexpr (kFits && detail::check_function<Given>()) {
      using Out = detail::Owned<detail::ResultOf<F, T>>;
      return then<Out, detail::Map<T, Out, F>>(detail::stateless_node("map"), std::move(function));
    } else {
      return detail::Mistake{};
    }
  }

  /// Keeps the records for which `keep(record)` is true.
  template <class Given>
  DataStream filter(Given keep) const {
    using F = detail::FunctionOf<Given>;
    constexpr bool kFits = std::predicate<F&, const T&>;
    static_assert(
        kFits, "filter(keep) needs a function that takes a const reference to the stream's record and returns bool.");
    if constexpr (kFits && detail::check_function<Given>())
      return then<T, detail::Filter<T, F>>(detail::stateless_node("filter"), std::move(keep));
    return *this;
  }

  /// Calls `function(record, out)`, which may `out.emit(...)` any number of records. They leave as they are emitted.
  template <class Out = void, class Given>
  auto flat_map(Given function) const {
    constexpr bool kFits = emits<Out, Given>();
    if constexpr (kFits)
      static_assert(!detail::WatchesWatermarks<detail::FunctionOf<Given>, Out>,
                    "A function with on_watermark() needs process<Out>(function).");
    static_assert(kFits,
                  "flat_map<Out>(function) needs the output type, and a function that takes the stream's record and a "
                  "millrace::Collector<Out>&.");
    if constexpr (kFits && detail::check_function<Given>()) {
      return then<Out, detail::FlatMap<T, Out, detail::FunctionOf<Given>>>(detail::stateless_node("flat_map"),
                                                                           std::move(function));
    } else {
      return detail::Mistake{};
    }
  }

  /// Like flat_map, but `function(record, context)` can also reach side outputs, with `context.output(tag, ...)`, and
  /// sees the record's time. A member `on_watermark(watermark, context)` is called as the subtask's watermark grows.
  template <class Out = void, class Given>
  auto process(Given function) const {
    constexpr bool kFits = emits<Out, Given>();
    static_assert(kFits,
                  "process<Out>(function) needs the output type, and a function that takes the stream's record and a "
                  "millrace::ProcessContext<Out>&.");
    if constexpr (kFits && detail::check_function<Given>()) {
      using Operator = detail::FlatMap<T, Out, detail::FunctionOf<Given>>;
      return then<Out, Operator>(Operator::process_node(), std::move(function));
    } else {
      return detail::Mistake{};
    }
  }

  /// Calls `function(record, AsyncResult<Out>)` to start a call to an outside service. Answers leave in the order of
  /// their records. There is one instance, as it only waits.
  template <class Out = void, class Given>
  auto map_async(Given function, const AsyncOptions& options = {}) const {
    using F = detail::FunctionOf<Given>;
    constexpr bool kFits = requires { requires !std::is_void_v<Out> && detail::Accepts<F, T, AsyncResult<Out>>; };
    static_assert(kFits,
                  "map_async<Out>(function) needs the output type, and a function that takes the stream's record and a "
                  "millrace::AsyncResult<Out>.");
    auto held = detail::sole_instance(std::move(function));
    if constexpr (kFits && detail::check_function<decltype(held)>()) {
      if (options.capacity == 0 || options.timeout.count() <= 0)
        throw Error("map_async needs a capacity and a timeout above zero.");
      return then<Out, detail::MapAsync<T, Out, F>>({.kind = "map_async",
                                                     .width = detail::Width::exactly_one,
                                                     .starts_stage = true,
                                                     .time = {.handles_ticks = true}},
                                                    std::move(held), options);
    } else {
      return detail::Mistake{};
    }
  }

  /// Has this stream's operator count and skip a record that it cannot parse, or whose function throws.
  DataStream skip_malformed() const {
    stream_.tolerate_malformed(nullptr);
    return *this;
  }

  /// Likewise, but sends each such record to side_output(tag). To be able to, a function's input is copied first.
  DataStream malformed_to(const OutputTag<DeadLetter>& tag) const {
    stream_.tolerate_malformed(&tag.name());
    return *this;
  }

  /// Lets a job take checkpoints though this source cannot be read again. What it had read since the last one is then
  /// lost in a crash.
  DataStream without_replay() const {
    stream_.accept_no_replay();
    return *this;
  }

  /// The records that this stream's operator sends to `tag`.
  template <class Side>
  DataStream<Side> side_output(const OutputTag<Side>& tag) const {
    detail::check_output<T, Side>();
    return DataStream<Side>(stream_.side_output(tag.name(), detail::kRecordType<Side>));
  }

  /// Gives the stream event time. `time_of` is a member pointer or a function that gives a record's time. `watermarks`
  /// is out_of_order_by(), ascending(), source_watermarks() or generated_by(). Call it before any key_by() or union.
  template <class TimeOf, class Generator>
  DataStream with_event_time(TimeOf time_of, Watermarks<Generator> watermarks) const {
    constexpr bool kHasTime = requires { requires detail::TimePoint<detail::Selected<TimeOf, T>>; };
    constexpr bool kOwnGenerator = !std::same_as<Generator, detail::RunningMaximum>;
    constexpr bool kGenerates =
        !kOwnGenerator || std::is_invocable_r_v<std::optional<Timestamp>, Generator&, const T&, Timestamp>;
    static_assert(kHasTime,
                  "with_event_time(time_of, watermarks) needs a member pointer or a function that gives a "
                  "millrace::Timestamp; wrap a number as in Timestamp(std::chrono::seconds(n)).");
    static_assert(kGenerates,
                  "generated_by(generator) needs a function that takes the record and its millrace::Timestamp, and "
                  "returns a std::optional<millrace::Timestamp>.");
    if constexpr (kHasTime && kGenerates && detail::check_function<Generator>()) {
      auto selector = detail::selector_for<T>(std::move(time_of));
      const detail::Node node = detail::event_time_node(watermarks.rules, kOwnGenerator);
      return then<T, detail::EventTime<T, decltype(selector), Generator>>(node, std::move(selector),
                                                                          std::move(watermarks));
    }
    return *this;
  }

  /// Likewise by a field's name. Throws Error if that is no time.
  template <class Generator>
  DataStream with_event_time(const char* name, const Watermarks<Generator>& watermarks) const {
    if constexpr (detail::check_named_fields<T>()) {
      return detail::with_field<DataStream, T>(name, [&](auto field) -> DataStream {
        if constexpr (detail::TimePoint<detail::Selected<decltype(field), T>>)
          return with_event_time(field, watermarks);
        throw Error("with_event_time: field \"{}\" is not a time. Make it a millrace::Timestamp.", name);
      });
    }
    return *this;
  }

  /// Likewise by its position.
  template <std::size_t kField, class Generator>
  DataStream with_event_time(Watermarks<Generator> watermarks) const {
    if constexpr (detail::check_position<T, kField>())
      return with_event_time(detail::FieldAt<kField>{}, std::move(watermarks));
    return *this;
  }

  /// Cuts the whole stream into windows, with no key. They fire in one subtask.
  template <class Windows>
  auto window_all(Windows windows) const {
    return key_by([](const T& /*record*/) { return std::tuple(); }).window(std::move(windows));
  }

  /// Sends records with equal keys to one subtask, in input order. The key is the field at each position.
  template <std::size_t kFirst, std::size_t... kMore>
  auto key_by() const {
    if constexpr ((detail::check_position<T, kFirst>() && ... && detail::check_position<T, kMore>())) {
      return keyed(detail::FieldAt<kFirst>{}, detail::FieldAt<kMore>{}...);
    } else {
      return detail::Mistake{};
    }
  }

  /// Each part of the key is a member pointer, a field's name, or a function of the record alone. Several make a
  /// tuple. A field chosen by name is keyed by its text, as a std::string.
  template <class First, class... More>
  auto key_by(First first, More... more) const {
    if constexpr ((check_key_part<First>() && ... && check_key_part<More>())) {
      return keyed(detail::selector_for<T>(std::move(first)), detail::selector_for<T>(std::move(more))...);
    } else {
      return detail::Mistake{};
    }
  }

  /// All the records of all the streams. Each stream stays in order, and they interleave as they arrive.
  template <class... Others>
  DataStream union_with(const Others&... others) const {
    constexpr bool kFits = (std::derived_from<Others, DataStream> && ...);
    static_assert(kFits, "union_with(streams) needs streams of the same record type; for two types use connect().");
    detail::Stream all = stream_;
    if constexpr (kFits) ((all = all.united(others.untyped())), ...);
    return DataStream(std::move(all));
  }

  /// Pairs this stream with one of another type, for an operator that has a function for each.
  template <class Other>
  ConnectedStreams<T, Other> connect(const DataStream<Other>& other) const {
    return {*this, other};
  }

  /// Spreads the records evenly over the next operator's subtasks, and gives up their order.
  DataStream rebalance() const { return DataStream(stream_.partitioned(detail::Partitioning::rebalance)); }

  /// Sends every record to each subtask of the next operator.
  BroadcastStream<T> broadcast() const {
    static_assert(detail::Copyable<T>, "broadcast() needs records that can be copied.");
    return BroadcastStream<T>(stream_.partitioned(detail::Partitioning::broadcast));
  }

  /// When the stream ends, emits the `count` records with the largest field, largest first. It holds `count` records
  /// for each subtask. Of records that tie, the one whose fields are smaller wins.
  template <std::size_t kField>
  DataStream top_n(std::size_t count) const {
    if constexpr (detail::check_position<T, kField>()) return ranked(count, detail::FieldAt<kField>{});
    return *this;
  }

  /// `rank` is a member pointer, a field's name or a function of the record.
  template <class Rank = detail::WholeRecord>
  auto top_n(std::size_t count, Rank rank = {}) const {
    return detail::with_rank<DataStream, T>(std::move(rank),
                                            [&](auto rank_of) { return ranked(count, std::move(rank_of)); });
  }

 protected:
  using detail::Sinks<T>::stream_;

  template <class Out, class Op, class... Arguments>
  DataStream<Out> then(detail::Node node, Arguments... arguments) const {
    detail::check_output<T, Out>();
    node.make_operator = detail::factory_for<Op>(std::move(arguments)...);
    return DataStream<Out>(stream_.then(std::move(node), detail::kRecordType<Out>));
  }

 private:
  template <class Out, class Given>
  static constexpr bool emits() {
    if constexpr (std::is_void_v<Out>) {
      return false;
    } else {
      return detail::Accepts<detail::FunctionOf<Given>, T, ProcessContext<Out>&>;
    }
  }

  template <class Part>
  static constexpr bool check_key_part() {
    if constexpr (detail::Text<Part>) {
      return detail::check_named_fields<T>();
    } else {
      constexpr bool kFits = std::invocable<Part&, const T&> && std::copy_constructible<Part> &&
                             !detail::HasMemberOpen<Part> && !detail::HasMemberClose<Part>;
      static_assert(kFits,
                    "key_by(key) needs a member pointer, a field's name, or a plain function that takes a const "
                    "reference to the stream's record.");
      return kFits;
    }
  }

  template <class First, class Second, class... More>
  auto keyed(First first, Second second, More... more) const {
    return keyed(
        detail::CompositeKey<First, Second, More...>{{std::move(first), std::move(second), std::move(more)...}});
  }

  template <class KeyOf>
  auto keyed(KeyOf key_of) const {  // NOLINT(*-value-param): a user's function is taken by value
    using K = detail::Owned<detail::Selected<KeyOf, T>>;
    constexpr bool kIsKey = detail::is_key<K>();
    static_assert(kIsKey,
                  "A key must be an integer, an enum, a string, a time, or a tuple or struct of them; any other type "
                  "needs operator== and a function std::uint64_t stable_hash(const Key&).");
    if constexpr (kIsKey) {
      static_assert(!detail::HoldsView<K>,
                    "A struct that is a key cannot hold a string_view or a span; use std::string or std::vector.");
      return KeyedStream<K, T, KeyOf>(stream_.partitioned(detail::Partitioning::keyed, detail::hasher_for<T>(key_of)),
                                      key_of);
    } else {
      return detail::Mistake{};
    }
  }

  /// Each subtask keeps its own best, and one more operator ranks those.
  template <class RankOf>
  DataStream ranked(std::size_t count, RankOf rank_of) const {
    static_assert(detail::Ordered<detail::Selected<RankOf, T>>,
                  "top_n needs a field or a rank whose values compare with <.");
    static_assert(
        !detail::HoldsView<T>,
        "A record that is kept in state cannot hold a string_view or a span; use std::string or std::vector.");
    detail::check_top_n(count);
    return DataStream(
        stream_.top_n(detail::factory_for<detail::TopN<T, RankOf>>(std::move(rank_of), count), detail::kRecordType<T>));
  }
};

/// A stream whose records go to every subtask. Connect a keyed stream to it to keep them in BroadcastState.
template <class T>
class BroadcastStream : public DataStream<T> {
 public:
  using DataStream<T>::DataStream;
};

}  // namespace millrace
