#pragma once

// Checkpoints hold panes in a section "summaries". Those of the first release have "panes", with other fields.

#include <millrace/operators/keyed/aggregators/wide_sum.hpp>
#include <millrace/operators/state/keyed_store.hpp>
#include <millrace/operators/windows/panes.hpp>
#include <millrace/operators/windows/summaries.hpp>

namespace millrace::detail {

/// A summary in "panes". Each aggregator stored only some of these fields, and a restore fills in the others.
template <class Aggregator>
struct FirstSummary {
  using State = Aggregator::State;
  using Record = Aggregator::Result;

  static constexpr bool kIsBest = requires { &Aggregator::wins; };
  static constexpr bool kIsField = !kIsBest && requires { &Aggregator::field; };
  static constexpr bool kIsCount = !kIsField && requires { &Aggregator::term; };

  template <class Value>
  struct Total {
    Value value;

    MILLRACE_SAVED_FIELDS(Total, value)
  };

  template <bool kIsStored, class T>
  using If = std::conditional_t<kIsStored, T, std::tuple<>>;

  static auto stored_types() {
    if constexpr (!kIsField) {
      return std::type_identity<std::pair<If<!kIsBest && !kIsCount, State>, std::tuple<>>>();
    } else {
      using Value = Selected<decltype(Aggregator::field), Record>;
      constexpr bool kIsWhole = std::same_as<State, Record> || std::same_as<State, Carried<Record>>;
      using Wide = std::conditional_t<kIsInstance<State, Carried>, __int128_t, Value>;
      return std::type_identity<std::pair<Total<Wide>, If<kIsWhole, Record>>>();
    }
  }

  State take_state([[maybe_unused]] Aggregator& aggregator) {
    if constexpr (kIsBest) {
      return std::move(best);
    } else if constexpr (kIsCount) {
      return count;
    } else if constexpr (!kIsField) {
      return std::move(total);
    } else if constexpr (kIsInstance<State, Carried>) {
      State state = [&] {
        if constexpr (std::is_empty_v<decltype(first)>) {
          return State{};
        } else {
          return State{std::move(first)};
        }
      }();
      aggregator.assign(state, total.value);
      return state;
    } else if constexpr (std::is_empty_v<decltype(first)>) {
      return std::move(total.value);
    } else {
      aggregator.total_of(first) = std::move(total.value);
      return std::move(first);
    }
  }

  If<kIsCount, State> count;
  If<kIsBest, State> best;
  decltype(stored_types())::type::first_type total;
  decltype(stored_types())::type::second_type first;
  std::uint64_t arrival = 0;

  MILLRACE_SAVED_FIELDS(FirstSummary, count, best, total, first, arrival)
};

template <class Aggregator>
using PanesOf = Panes<Summary<typename Aggregator::State>>;

/// Restores either section into `store`, with the values `convert(PanesOf<Aggregator>&)`.
template <class Aggregator>
void restore_panes(auto& store, const Restored& restored, Aggregator& aggregator, auto convert) {
  store.template restore<true, PanesOf<Aggregator>>(restored, "summaries", convert);
  store.template restore<true, Panes<FirstSummary<Aggregator>>>(restored, "panes", [&](auto& saved) {
    PanesOf<Aggregator> panes(saved, [&](FirstSummary<Aggregator>& first) {
      return Summary<typename Aggregator::State>{first.take_state(aggregator), first.arrival};
    });
    return convert(panes);
  });
}

}  // namespace millrace::detail
