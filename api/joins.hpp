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
    : public detail::LateOptions<JoinedWindows<K, Left, Right, KeyOf, Windows>, detail::TwoInputs<Left, Right>> {
  using In = detail::TwoInputs<Left, Right>;

 public:
  JoinedWindows(detail::Stream both, KeyOf key_of, Windows windows)
      : detail::LateOptions<JoinedWindows, In>({}),
        both_(std::move(both)),
        key_of_(std::move(key_of)),
        windows_(std::move(windows)) {}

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
  template <bool kPairs, class Out, class Given>
  auto run(const char* kind, Given function) const {
    detail::check_function<Given>();
    const WindowedStream<K, In, KeyOf, Windows> windowed(both_, key_of_, windows_, {}, {}, this->late_);
    auto adapter = per_subtask([function = std::move(function)] {
      return detail::OnBothSides<kPairs, detail::FunctionOf<Given>>{detail::instantiate(function)};
    });
    return windowed.template with_function<Out>(std::move(adapter))
        .template aggregate_with<detail::CoGatherer<Left, Right>>(kind);
  }

  detail::Stream both_;
  KeyOf key_of_;
  Windows windows_;
};

/// From join() or co_group().
template <class K, class Left, class Right, class KeyOf>
class JoinedStreams {
 public:
  JoinedStreams(detail::Stream both, KeyOf key_of) : both_(std::move(both)), key_of_(std::move(key_of)) {}

  /// Pairs the records that share a window. Both sides are kept until it closes.
  template <class Windows>
  JoinedWindows<K, Left, Right, KeyOf, Windows> window(Windows windows) const {
    return {both_, key_of_, std::move(windows)};
  }

 private:
  detail::Stream both_;
  KeyOf key_of_;
};

/// From interval_join(), or with `kAsOf` from as_of_join().
template <class K, class Left, class Right, class KeyOf, bool kAsOf, detail::Outer kOuter>
class TimeJoin
    : public detail::LateOptions<TimeJoin<K, Left, Right, KeyOf, kAsOf, kOuter>, detail::TwoInputs<Left, Right>> {
  using In = detail::TwoInputs<Left, Right>;

 public:
  TimeJoin(detail::Stream both, KeyOf key_of, detail::Interval interval, detail::LatePolicy late = {})
      : detail::LateOptions<TimeJoin, In>(std::move(late)),
        both_(std::move(both)),
        key_of_(std::move(key_of)),
        interval_(interval) {}

  /// Leaves out pairs that are exactly `lower` apart.
  TimeJoin lower_bound_exclusive() const
    requires(!kAsOf)
  {
    return {both_, key_of_, {interval_.lower + 1, interval_.upper}, this->late_};
  }

  /// Leaves out pairs that are exactly `upper` apart.
  TimeJoin upper_bound_exclusive() const
    requires(!kAsOf)
  {
    return {both_, key_of_, {interval_.lower, interval_.upper - 1}, this->late_};
  }

  /// Also emits each left record that finds no partner. The function's second argument becomes a std::optional.
  TimeJoin<K, Left, Right, KeyOf, kAsOf, detail::Outer::left> left_outer() const {
    return {both_, key_of_, interval_, this->late_};
  }

  /// Also emits each record of either side that finds no partner. Both arguments become a std::optional.
  TimeJoin<K, Left, Right, KeyOf, kAsOf, detail::Outer::full> full_outer() const
    requires(!kAsOf)
  {
    return {both_, key_of_, interval_, this->late_};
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
      detail::check_output<detail::InputTypes<In>, Out>();
      detail::Node node{.kind = kAsOf ? "as_of_join" : "interval_join",
                        .time = {.reads = true, .handles_ticks = true, .judges = true}};
      if constexpr (kAsOf) {
        node.make_operator = detail::factory_for<detail::AsOfJoin<K, Left, Right, KeyOf, kOuter, F>>(
            std::move(function), key_of_, this->late_);
      } else {
        node.make_operator = detail::factory_for<detail::IntervalJoin<K, Left, Right, KeyOf, kOuter, F>>(
            std::move(function), key_of_, this->late_, interval_);
      }
      return DataStream<Out>(
          detail::add_with_late_outputs(both_, std::move(node), detail::kRecordType<Out>, this->late_));
    } else {
      return detail::Mistake{};
    }
  }

 private:
  detail::Stream both_;
  KeyOf key_of_;
  detail::Interval interval_;
};

}  // namespace millrace
