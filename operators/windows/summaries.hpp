#pragma once

// The built-in aggregations whose answer does not depend on how the records are grouped on the way. A `Summary` stands
// for some of a window's records. Its `arrival` settles which record came first, for ties and for the fields that are
// not aggregated. `state_of` and `summary_of` turn it into the aggregator's own state, and back. One that only adds
// integers up also has `term(record)` and `add_terms(summary, sum)`.

#include <millrace/operators/keyed/aggregators/accumulator.hpp>
#include <millrace/operators/keyed/aggregators/built_in.hpp>
#include <millrace/operators/keyed/aggregators/mergeable.hpp>
#include <millrace/operators/keyed/aggregators/reducer.hpp>
#include <millrace/operators/keyed/aggregators/wide_sum.hpp>

namespace millrace::detail {

template <class Aggregator>
struct Summariser;

template <class Aggregator>
concept Summarisable = requires { typename Summariser<Aggregator>::Summary; };

/// The order of a floating-point sum changes its result.
template <class Rule, class V>
concept IgnoresOrder = !std::same_as<Rule, Sum> || std::integral<V>;

/// An integer sum is kept wide, so a partial sum cannot overflow where the whole would not.
template <class Rule, class V>
struct Running {
  using Wide = std::conditional_t<std::same_as<Rule, Sum>, __int128_t, V>;

  template <class Next>
  void add(const Next& next) {
    if constexpr (std::same_as<Rule, Sum>) {
      value += next;
    } else {
      Rule::apply(value, next);
    }
  }

  V wrapped() const { return static_cast<V>(value); }

  Wide value;

  MILLRACE_SAVED_FIELDS(Running, value)
};

/// What the summarisers of one field have in common. Their summaries have a Running `total`.
template <class Aggregator, class Rule>
struct FieldTotal {
  void add(auto& summary, auto& record) { summary.total.add(aggregator.field(record)); }
  static void add_terms(auto& summary, __int128_t sum) { summary.total.add(sum); }

  auto term(auto& record)
    requires std::same_as<Rule, Sum>
  {
    return aggregator.field(record);
  }

  Aggregator aggregator;
};

template <class K, class T, bool kWithKey>
struct Summariser<Counter<K, T, kWithKey>> {
  struct Summary {
    std::int64_t count;
    std::uint64_t arrival = 0;

    MILLRACE_SAVED_FIELDS(Summary, count, arrival)
  };

  Summary start(T& /*first*/) { return {1}; }
  void add(Summary& summary, T& /*record*/) { ++summary.count; }
  static std::int64_t term(T& /*record*/) { return 1; }
  static void add_terms(Summary& summary, __int128_t sum) { summary.count += static_cast<std::int64_t>(sum); }
  void merge(Summary& summary, const Summary& other) { summary.count += other.count; }
  std::int64_t state_of(Summary&& summary) { return summary.count; }
  Summary summary_of(std::int64_t count) { return {count}; }

  Counter<K, T, kWithKey> aggregator;
};

template <class T, class Field, class Rule>
  requires IgnoresOrder<Rule, Selected<Field, T>> && Copyable<T>
struct Summariser<FieldAggregator<T, Field, Rule>> : FieldTotal<FieldAggregator<T, Field, Rule>, Rule> {
  using FieldTotal<FieldAggregator<T, Field, Rule>, Rule>::aggregator;

  struct Summary {
    Running<Rule, Selected<Field, T>> total;
    T first;
    std::uint64_t arrival = 0;

    MILLRACE_SAVED_FIELDS(Summary, total, first, arrival)
  };

  Summary start(T& first) { return {{aggregator.field(first)}, std::move(first)}; }

  void merge(Summary& summary, const Summary& other) {
    summary.total.add(other.total.value);
    if (summary.arrival < other.arrival) return;
    summary.first = other.first;
    summary.arrival = other.arrival;
  }

  T state_of(Summary&& summary) {
    aggregator.field(summary.first) = summary.total.wrapped();
    return std::move(summary.first);
  }
  Summary summary_of(T& state) { return start(state); }
};

template <class T, class Field, class Rule>
  requires IgnoresOrder<Rule, Selected<Field, T>> && Copyable<T>
struct Summariser<ValueAggregator<T, Field, Rule>> : FieldTotal<ValueAggregator<T, Field, Rule>, Rule> {
  using FieldTotal<ValueAggregator<T, Field, Rule>, Rule>::aggregator;

  struct Summary {
    Running<Rule, Selected<Field, T>> total;
    std::uint64_t arrival = 0;

    MILLRACE_SAVED_FIELDS(Summary, total, arrival)
  };

  Summary start(T& first) { return {{aggregator.field(first)}}; }
  void merge(Summary& summary, const Summary& other) { summary.total.add(other.total.value); }
  Selected<Field, T> state_of(Summary&& summary) { return summary.total.wrapped(); }
  Summary summary_of(Selected<Field, T>& total) { return {{std::move(total)}}; }
};

template <Summarisable Narrow>
struct Summariser<WideSum<Narrow>> : Summariser<Narrow> {
  using Summary = Summariser<Narrow>::Summary;
  using State = WideSum<Narrow>::State;

  State state_of(Summary&& summary) {
    const double carry = carry_of<typename WideSum<Narrow>::Count>(summary.total.value);
    return {Summariser<Narrow>::state_of(std::move(summary)), carry};
  }

  Summary summary_of(State& state) {
    Summary summary = Summariser<Narrow>::summary_of(state.wrapped);
    summary.total.add(static_cast<__int128_t>(state.carry));
    return summary;
  }
};

template <class T, class Field, class Rule>
  requires Copyable<T>
struct Summariser<BestRecord<T, Field, Rule>> {
  struct Summary {
    T best;
    std::uint64_t arrival = 0;

    MILLRACE_SAVED_FIELDS(Summary, best, arrival)
  };

  Summary start(T& first) { return {std::move(first)}; }
  void add(Summary& summary, T& record) { aggregator.add(summary.best, record); }

  void merge(Summary& summary, const Summary& other) {
    const bool other_wins = other.arrival > summary.arrival ? aggregator.wins(other.best, summary.best)
                                                            : !aggregator.wins(summary.best, other.best);
    if (other_wins) summary = other;
  }

  T state_of(Summary&& summary) { return std::move(summary.best); }
  Summary summary_of(T& best) { return start(best); }

  BestRecord<T, Field, Rule> aggregator;
};

template <class T, class F>
  requires Copyable<T>
struct Summariser<Reducer<T, Mergeable<F>>> {
  struct Summary {
    T total;
    std::uint64_t arrival = 0;

    MILLRACE_SAVED_FIELDS(Summary, total, arrival)
  };

  Summary start(T& first) { return {std::move(first)}; }
  void add(Summary& summary, T& record) { aggregator.add(summary.total, record); }
  void merge(Summary& summary, Summary other) { add(summary, other.total); }
  T state_of(Summary&& summary) { return std::move(summary.total); }
  Summary summary_of(T& total) { return start(total); }

  Reducer<T, Mergeable<F>> aggregator;
};

/// A run of one key's records that all belong to the same windows. It has the timestamp of the first.
template <class K, class T, class Summary>
struct Partial {
  K key;
  Summary summary;
  std::uint64_t records;
  std::optional<T> original;  ///< If late records are diverted, each partial is one record, and this is it.

  MILLRACE_SAVED_FIELDS(Partial, key, summary, records, original)

  friend std::size_t owned_bytes(const Partial& partial) {
    return heap_bytes(partial.key) + heap_bytes(partial.summary) + heap_bytes(partial.original);
  }
};

}  // namespace millrace::detail
