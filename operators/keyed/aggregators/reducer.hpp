#pragma once

#include <millrace/operators/keyed/aggregators/aggregator.hpp>
#include <millrace/operators/keyed/aggregators/mergeable.hpp>

namespace millrace::detail {

/// Folds records with the user's `T function(T so_far, T next)`.
template <class T, class F>
struct Reducer {
  using State = T;
  using Result = T;
  static constexpr bool kIgnoresGrouping = kIsInstance<F, Mergeable>;

  void open(RuntimeContext& context) { open_function(function, context); }
  void close() { close_function(function); }

  State start(T& first) { return std::move(first); }
  void add(State& state, T& record) { state = reduce(state, record); }

  void merge(State& state, State& later) { add(state, later); }

  void roll(State& state, T& record) {
    // Both copies are made from a local. Reading `state` back right after writing its fields would stall.
    T result = reduce(state, record);
    record = result;
    state = std::move(result);
  }

  template <class K, class S>
  void emit(const K& /*key*/, S&& state, auto& out) {
    out.template emit<T>(std::forward<S>(state));
  }

  T reduce(State& state, T& record) {
    if constexpr (Accepts<F, T, T&&>) {
      return consume(function, state, std::move(record));
    } else {
      return consume(function, state, record);
    }
  }

  F function;
};

template <class F, class T>
concept Reduces = (Accepts<F, T, T&&> && requires(F& function, T& record) {
                    { consume(function, record, std::move(record)) } -> std::convertible_to<T>;
                  }) || (Accepts<F, T, T&> && requires(F& function, T& record) {
                    { consume(function, record, record) } -> std::convertible_to<T>;
                  });

}  // namespace millrace::detail
