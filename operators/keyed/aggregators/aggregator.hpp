#pragma once

// An aggregator folds the records of a key, or of a window, into a state, and turns that into results. Operators
// choose when; aggregators know only how. Each has:
//
//   State, Result
//   State start(T& first)                  may move from the record
//   void add(State&, T& record)            may move from the record
//   void merge(State&, State& later)       if it can; may move from the later one
//   void emit(key, State, out)             calls out.emit<Result>(); given a const state if that lives on
//
// and may have:
//
//   kIgnoresGrouping                       true if merging gives the same result however the records were grouped
//   void roll(State&, T& record)           for a trivial state: add(), leaving the new result in the record
//   term(record), add_terms(State&, sum)   if add() only adds an integer, the record's term, to the state
//   open(), close()

#include <millrace/operators/basic/field.hpp>
#include <millrace/operators/basic/function.hpp>

namespace millrace::detail {

/// Adds a record to a state that it may be the first of.
template <class Aggregator>
[[gnu::always_inline]] inline void fold(Aggregator& aggregator, std::optional<typename Aggregator::State>& state,
                                        auto& record) {
  if (state) [[likely]] {
    aggregator.add(*state, record);
  } else {
    state.emplace(aggregator.start(record));
  }
}

/// What the state of an aggregation means. `scope` says which records make a result.
template <class T, class Aggregator, class Given, class KeyOf>
std::map<std::string, std::string> aggregation_settings([[maybe_unused]] const Given& given, const KeyOf& key_of,
                                                        std::string scope) {
  std::map<std::string, std::string> settings{{"scope", std::move(scope)}, {"key", fields_chosen_by<T>(key_of)}};
  if constexpr (std::same_as<Given, Aggregator> && requires { given.field; })
    settings["field"] = fields_chosen_by<T>(given.field);
  if constexpr (std::same_as<Given, Aggregator> && requires { given.limit; })
    settings["count"] = std::to_string(given.limit);
  return settings;
}

}  // namespace millrace::detail
