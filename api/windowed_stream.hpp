#pragma once

#include <millrace/api/aggregations.hpp>
#include <millrace/api/late_options.hpp>
#include <millrace/operators/keyed/aggregators/gatherer.hpp>
#include <millrace/operators/windows/combiner.hpp>
#include <millrace/operators/windows/pane_windows.hpp>
#include <millrace/operators/windows/window_operator.hpp>

namespace millrace {
namespace detail {

Node window_node(const char* kind, TimeDomain domain, bool is_global, bool is_whole_stream, bool has_trigger);

}  // namespace detail

/// A keyed stream cut into windows of time. Each aggregation emits a result for each key and window that has records,
/// when the watermark reaches the window's last millisecond, and gives it that time.
///
/// Aggregations keep one value for each open window. process() keeps every record.
template <class K, class T, class KeyOf, class Windows, class Trigger, class Finisher>
class WindowedStream
    : public detail::Aggregations<WindowedStream<K, T, KeyOf, Windows, Trigger, Finisher>, K, T, KeyOf>,
      public detail::LateOptions<WindowedStream<K, T, KeyOf, Windows, Trigger, Finisher>, T> {
  using Aggregations = detail::Aggregations<WindowedStream, K, T, KeyOf>;

 public:
  WindowedStream(detail::Stream stream, KeyOf key_of, Windows windows, Trigger trigger = {}, Finisher finisher = {},
                 detail::LatePolicy late = {})
      : detail::LateOptions<WindowedStream, T>(std::move(late)),
        stream_(std::move(stream)),
        key_of_(std::move(key_of)),
        windows_(std::move(windows)),
        trigger_(std::move(trigger)),
        finisher_(std::move(finisher)) {}

  /// Fires the windows when the trigger says so, in place of at their end.
  template <class Other>
  auto trigger(Other trigger) const {
    constexpr bool kFits = std::copy_constructible<Other> && requires(const T& record, TriggerContext& context) {
      { trigger.on_element(record, context) } -> std::same_as<TriggerResult>;
      requires !detail::kIsInstance<Windows, SessionWindows> || std::is_empty_v<Other> ||
                   requires { trigger.merge(trigger); };
    };
    static_assert(kFits,
                  "trigger(trigger) needs an object that can be copied and has TriggerResult on_element(record, "
                  "millrace::TriggerContext&), and for sessions merge(other).");
    return WindowedStream<K, T, KeyOf, Windows, Other, Finisher>(stream_, key_of_, windows_, std::move(trigger),
                                                                 finisher_, late_);
  }

  /// Makes each result a Windowed, with the key, the start and the end.
  auto with_bounds() const { return finished_by(detail::ResultsWithBounds{}); }

  /// Hands each result to `function(key, result, context)`, which emits what it likes. On window_all() there is no key.
  template <class Out, class Given>
  auto with_function(Given function) const {
    detail::check_function<Given>();
    return finished_by(detail::ResultsToFunction<Out, Given>{std::move(function)});
  }

  /// Calls `function(key, records, context)` with a std::span of the window's records, in arrival order.
  template <class Out, class Given>
  auto process(Given function) const {
    return with_function<Out>(std::move(function)).template aggregate_with<detail::Gatherer<T>>("process");
  }

  using Aggregations::aggregate;
  using Aggregations::reduce;

  /// Short for with_function<Out>(then).aggregate(function).
  template <class Out, class Given, class Then>
  auto aggregate(Given function, Then then) const {
    return with_function<Out>(std::move(then)).aggregate(std::move(function));
  }

  /// Short for with_function<Out>(then).reduce(function).
  template <class Out, class Given, class Then>
  auto reduce(Given function, Then then) const {
    return with_function<Out>(std::move(then)).reduce(std::move(function));
  }

  using Aggregations::top_n;

  /// For Millrace's own headers.
  template <class Aggregator>
  auto aggregate_with(const char* kind) const {
    return this->template apply<Aggregator>(kind, Aggregator{});
  }

 private:
  friend Aggregations;
  using detail::LateOptions<WindowedStream, T>::late_;
  using Records = detail::InputTypes<T>;

  static constexpr bool kWholeStream = std::same_as<K, detail::WholeStream>;
  static constexpr bool kCountsWithKey = !kWholeStream && std::same_as<Finisher, detail::PlainResults>;
  static constexpr detail::Extent kExtent = detail::Extent::window;
  static constexpr bool kFixed = std::same_as<Windows, FixedWindows>;
  static constexpr bool kFiresAtEnd = std::same_as<Trigger, detail::AtEnd>;

  template <class Result>
  using StreamOf = DataStream<typename Finisher::template Output<K, Result>>;

  template <class Other>
  auto finished_by(Other finisher) const {
    static_assert(std::same_as<Finisher, detail::PlainResults>,
                  "Windows take either with_bounds() or a function, whose context has the bounds.");
    return WindowedStream<K, T, KeyOf, Windows, Trigger, Other>(stream_, key_of_, windows_, trigger_,
                                                                std::move(finisher), late_);
  }

  template <class Aggregator, class Given>
  auto run(const char* kind, Given given) const {
    using Out = StreamOf<typename Aggregator::Result>::Record;
    using Operator = detail::WindowOperator<K, T, KeyOf, Aggregator, Windows, Trigger, Finisher>;
    detail::check_output<Records, Out>();
    // Either operator can restore from the other, as a change of lateness may call for.
    detail::StateSpec state{{Operator::saved_entries()},
                            detail::aggregation_settings<T, Aggregator>(given, key_of_, detail::describe(windows_))};
    if constexpr (detail::MaySharePanes<T, Aggregator, Windows, Trigger> && !detail::kIsInstance<Given, PerSubtask>) {
      using FirstPanes = detail::KeyedStore<K, detail::Panes<detail::FirstSummary<Aggregator>>>;
      state.sections.push_back(detail::PaneWindows<K, T, Aggregator, Finisher>::saved_entries());
      state.sections.push_back({"panes", FirstPanes::template schema<true>, true});
      const detail::Grid grid = windows_.grid;
      if (windows_.kind == FixedWindows::Kind::grid && windows_.domain == TimeDomain::event &&
          grid.slide <= grid.size && late_.allowance == 0) {
        const Aggregator aggregator{given};
        return add_operator<Out>(
            combined(aggregator), kind,
            detail::factory_for<detail::PaneWindows<K, T, Aggregator, Finisher>>(aggregator, grid, finisher_, late_)
                .keeping(state));
      }
    }
    if constexpr (!detail::Copyable<Records> || !detail::EmitsAndKeeps<Aggregator>) require_one_use();
    return add_operator<Out>(
        stream_, kind,
        detail::factory_for<Operator>(std::move(given), key_of_, windows_, trigger_, finisher_, late_).keeping(state));
  }

  template <class Aggregator>
  detail::Stream combined(const Aggregator& aggregator) const {
    using Partial = detail::PartialOf<K, T, Aggregator>;
    using Combiner = detail::Combiner<K, T, KeyOf, Aggregator>;
    const auto make = detail::factory_for<Combiner>(aggregator, key_of_, windows_.grid, late_.diverts());
    return stream_.combined(make, detail::kRecordType<Partial>, !Combiner::kHashesItself)
        .partitioned(detail::Partitioning::keyed,
                     detail::hasher_for<Partial>(detail::KeyOfPartial<K, T, Aggregator>{&Partial::key}));
  }

  void require_one_use() const {
    bool overlaps = false;
    if constexpr (kFixed)
      overlaps = !detail::Copyable<Records> && windows_.kind == FixedWindows::Kind::grid &&
                 windows_.grid.slide < windows_.grid.size;
    if (overlaps || !kFiresAtEnd || late_.allowance > 0) {
      throw Error(
          "sliding windows, triggers and allowed lateness need records and results that can be copied. Use a "
          "shared_ptr.");
    }
  }

  template <class Out>
  DataStream<Out> add_operator(const detail::Stream& input, const char* kind, detail::OperatorFactory make) const {
    bool is_global = false;
    if constexpr (kFixed) is_global = windows_.kind == FixedWindows::Kind::global;
    detail::Node node = detail::window_node(kind, windows_.domain, is_global, kWholeStream, !kFiresAtEnd);
    node.make_operator = std::move(make);
    const detail::Stream results =
        detail::add_with_late_outputs(input, std::move(node), detail::kRecordType<Out>, late_);
    results.adopt_helpers();
    return DataStream<Out>(results);
  }

  detail::Stream stream_;
  KeyOf key_of_;
  Windows windows_;
  Trigger trigger_;
  Finisher finisher_;
};

}  // namespace millrace
