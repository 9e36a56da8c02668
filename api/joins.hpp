#pragma once

// Joins of two streams that have event time and the same type of key. Records that find no partner are counted.

#include <millrace/api/connected_streams.hpp>
#include <millrace/api/windowed_stream.hpp>
#include <millrace/operators/joins/as_of_join.hpp>
#include <millrace/operators/joins/interval_join.hpp>
#include <millrace/operators/joins/window_join.hpp>

namespace millrace {

/// Two keyed streams in the same windows. It keeps both sides' records until the window closes.
template <class K, class Left, class Right, class KeyOf, class Windows>
class JoinedWindows
    : public detail::LateOptions<JoinedWindows<K, Left, Right, KeyOf, Windows>, detail::Either<Left, Right>> {
  using Either = detail::Either<Left, Right>;

 public:
  JoinedWindows(KeyedStream<K, Either, KeyOf> both, Windows windows)
      : both_(std::move(both)), windows_(std::move(windows)) {}

  /// Emits `function(left, right)` for each pair, once for each window that holds both.
  template <class Given>
  auto apply(Given function) const {
    using F = detail::FunctionOf<Given>;
    constexpr bool kFits = std::invocable<F&, const Left&, const Right&>;
    static_assert(kFits,
                  "apply(function) on a join needs a function that takes a const reference to a record of each stream, "
                  "and returns the result.");
    if constexpr (kFits)
      return run<true, detail::Owned<std::invoke_result_t<F&, const Left&, const Right&>>>("join", std::move(function));
  }

  /// Calls `function(key, lefts, rights, context)` for each window, with two std::span, of which one may be empty.
  template <class Out, class Given>
  auto process(Given function) const {
    constexpr bool kFits = std::invocable<detail::FunctionOf<Given>&, const K&, std::span<const Left>,
                                          std::span<const Right>, WindowContext<Out>&>;
    static_assert(kFits,
                  "process<Out>(function) on a co-group needs a function that takes the key, a std::span of each "
                  "stream's records and a millrace::WindowContext<Out>&.");
    if constexpr (kFits) return run<false, Out>("co_group", std::move(function));
  }

 private:
  friend detail::LateOptions<JoinedWindows, Either>;

  template <bool kPairs, class Out, class Given>
  auto run(const char* kind, Given function) const {
    detail::check_function<Given>();
    const WindowedStream<K, Either, KeyOf, Windows> windowed(both_.untyped(), both_.key_function(), windows_, {}, {},
                                                             late_);
    auto adapter = per_subtask([function = std::move(function)] {
      return detail::OnBothSides<kPairs, detail::FunctionOf<Given>>{detail::instantiate(function)};
    });
    return windowed.template with_function<Out>(std::move(adapter))
        .template aggregate_with<detail::CoGatherer<Left, Right>>(kind);
  }

  KeyedStream<K, Either, KeyOf> both_;
  Windows windows_;
  detail::LateSettings<Either> late_;
};

/// From join() or co_group().
template <class K, class Left, class Right, class KeyOf>
class JoinedStreams {
 public:
  explicit JoinedStreams(KeyedStream<K, detail::Either<Left, Right>, KeyOf> both) : both_(std::move(both)) {}

  /// Pairs the records that share a window. Both sides are kept until it closes.
  template <class Windows>
  JoinedWindows<K, Left, Right, KeyOf, Windows> window(Windows windows) const {
    return {both_, std::move(windows)};
  }

 private:
  KeyedStream<K, detail::Either<Left, Right>, KeyOf> both_;
};

/// From interval_join(), or with `kAsOf` from as_of_join().
template <class K, class Left, class Right, class KeyOf, bool kAsOf, detail::Outer kOuter>
class TimeJoin
    : public detail::LateOptions<TimeJoin<K, Left, Right, KeyOf, kAsOf, kOuter>, detail::Either<Left, Right>> {
  using Either = detail::Either<Left, Right>;

 public:
  TimeJoin(KeyedStream<K, Either, KeyOf> both, detail::Interval interval, detail::LateSettings<Either> late = {})
      : both_(std::move(both)), interval_(interval), late_(std::move(late)) {}

  /// Leaves out pairs that are exactly `lower` apart.
  TimeJoin lower_bound_exclusive() const
    requires(!kAsOf)
  {
    return {both_, {interval_.lower + 1, interval_.upper}, late_};
  }

  /// Leaves out pairs that are exactly `upper` apart.
  TimeJoin upper_bound_exclusive() const
    requires(!kAsOf)
  {
    return {both_, {interval_.lower, interval_.upper - 1}, late_};
  }

  /// Also emits each left record that finds no partner. The function's second argument becomes a std::optional.
  TimeJoin<K, Left, Right, KeyOf, kAsOf, detail::Outer::left> left_outer() const { return {both_, interval_, late_}; }

  /// Likewise for both sides, and both arguments.
  TimeJoin<K, Left, Right, KeyOf, kAsOf, detail::Outer::full> full_outer() const
    requires(!kAsOf)
  {
    return {both_, interval_, late_};
  }

  /// Emits `function(left, right)` for each pair.
  template <class Given>
  auto apply(Given function) const {
    using F = detail::FunctionOf<Given>;
    constexpr bool kFits = requires { typename detail::JoinResult<F, kOuter, Left, Right>; };
    static_assert(kFits,
                  "apply(function) on a join needs a function that takes a const reference to a record of each stream, "
                  "or to a std::optional on an outer side, and returns the result.");
    static_assert(
        !detail::HoldsView<Left> && !detail::HoldsView<Right>,
        "A record that is kept in state cannot hold a string_view or a span; use std::string or std::vector.");
    if constexpr (kFits && detail::check_function<Given>()) {
      using Out = detail::Owned<detail::JoinResult<F, kOuter, Left, Right>>;
      detail::check_output<Either, Out>();
      detail::Node node{.kind = kAsOf ? "as_of_join" : "interval_join",
                        .time = {.reads = true,
                                 .handles_ticks = true,
                                 .requires_event_time = true,
                                 .judges = true,
                                 .fails_on_late = late_.policy.fails(),
                                 .drops_late = late_.policy.discards()}};
      if constexpr (kAsOf) {
        node.make_operator = detail::factory_for<detail::AsOfJoin<K, Left, Right, KeyOf, kOuter, F>>(
            std::move(function), both_.key_function(), late_.policy);
      } else {
        node.make_operator = detail::factory_for<detail::IntervalJoin<K, Left, Right, KeyOf, kOuter, F>>(
            std::move(function), both_.key_function(), late_.policy, interval_);
      }
      const detail::Stream results = both_.untyped().then(std::move(node), detail::kRecordType<Out>);
      late_.add_ports(results);
      return DataStream<Out>(results);
    } else {
      return detail::Mistake{};
    }
  }

 private:
  friend detail::LateOptions<TimeJoin, Either>;

  KeyedStream<K, Either, KeyOf> both_;
  detail::Interval interval_;
  detail::LateSettings<Either> late_;
};

}  // namespace millrace
