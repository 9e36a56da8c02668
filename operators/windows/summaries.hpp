#pragma once

// What windows keep of an aggregator whose answer does not depend on how the records are grouped on the way.

#include <millrace/operators/keyed/aggregators/aggregator.hpp>

namespace millrace::detail {

template <class Aggregator>
concept Summarisable = Aggregator::kIgnoresGrouping && Copyable<typename Aggregator::State>;

/// An aggregator's state for some of a window's records.
template <class State>
struct Summary {
  friend std::size_t owned_bytes(const Summary& summary) { return heap_bytes(summary.state); }

  State state;
  std::uint64_t arrival = 0;  ///< Settles which record came first, for ties and for fields that are not aggregated.

  MILLRACE_SAVED_FIELDS(Summary, state, arrival)
};

/// Returns `merge(into, other)`, which may be given summaries in any order.
template <Summarisable Aggregator>
auto summary_merger(Aggregator& aggregator) {
  using Each = Summary<typename Aggregator::State>;
  return [&aggregator](Each& into, Each other) {
    if (other.arrival < into.arrival) std::swap(into, other);
    if constexpr (requires { aggregator.wins(other.state, into.state); }) {
      if (aggregator.wins(other.state, into.state)) into = std::move(other);
    } else {
      aggregator.merge(into.state, other.state);
    }
  };
}

/// A run of one key's records that all belong to the same windows. It has the timestamp of the first.
template <class K, class T, class State>
struct Partial {
  K key;
  Summary<State> summary;
  std::uint64_t records;
  std::optional<T> original;  ///< If late records are diverted, each partial is one record, and this is it.

  MILLRACE_SAVED_FIELDS(Partial, key, summary, records, original)

  friend std::size_t owned_bytes(const Partial& partial) {
    return heap_bytes(partial.key) + heap_bytes(partial.summary) + heap_bytes(partial.original);
  }
};

}  // namespace millrace::detail
