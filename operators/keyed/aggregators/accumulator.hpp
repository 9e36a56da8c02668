#pragma once

#include <millrace/operators/keyed/aggregators/aggregator.hpp>

namespace millrace::detail {

template <class F>
using AccumulatorOf = std::remove_cvref_t<decltype(std::declval<F&>().create_accumulator())>;

template <class F, class T>
concept Accumulates = requires(F& function, T& record, AccumulatorOf<F>& accumulator) {
  function.get_result(std::as_const(accumulator));
  requires requires { function.add(std::move(record), accumulator); } ||
               requires { function.add(record, accumulator); };
};

/// Folds records with an aggregate function in Flink's form: create_accumulator, add and get_result.
template <class T, class F>
struct Accumulator {
  using State = AccumulatorOf<F>;
  using Result = Owned<decltype(std::declval<F&>().get_result(std::declval<const State&>()))>;

  void open(RuntimeContext& context) { open_function(function, context); }
  void close() { close_function(function); }

  State start(T& first) {
    State state = function.create_accumulator();
    add(state, first);
    return state;
  }

  /// The user's add() may change the accumulator in place, or return the next one as Flink's does.
  void add(State& state, T& record) {
    const auto call = [&](auto&& accumulator) -> decltype(auto) {
      if constexpr (requires { function.add(std::move(record), state); }) {
        return function.add(std::move(record), std::forward<decltype(accumulator)>(accumulator));
      } else {
        return function.add(record, std::forward<decltype(accumulator)>(accumulator));
      }
    };
    constexpr bool kTakesRvalue = requires { function.add(record, std::move(state)); } ||
                                  requires { function.add(std::move(record), std::move(state)); };
    if constexpr (std::is_void_v<decltype(call(state))>) {
      static_assert(!kTakesRvalue,
                    "An aggregate function's add(record, accumulator) must take the accumulator as Accumulator& or "
                    "return the new one.");
      call(state);
    } else if constexpr (kTakesRvalue) {
      state = State(call(std::move(state)));
    } else {
      state = call(state);
    }
  }

  void merge(State& state, State& later) {
    constexpr bool kFits = requires { function.merge(state, later); };
    static_assert(kFits,
                  "Sessions merge, so their aggregate function needs a member merge(accumulator&, other_accumulator).");
    // NOLINTBEGIN(readability-static-accessed-through-instance): the user's member may be static
    if constexpr (kFits) {
      if constexpr (std::is_void_v<decltype(function.merge(state, later))>) {
        function.merge(state, later);
      } else {
        state = State(function.merge(state, later));
      }
    }
    // NOLINTEND(readability-static-accessed-through-instance)
  }

  template <class K, class S>
  void emit(const K& /*key*/, S&& state, auto& out) {
    out.template emit<Result>(function.get_result(std::forward<S>(state)));
  }

  F function;
};

/// Emits `(key, number of records)`, or without `kWithKey` the number alone.
template <class K, class T, bool kWithKey>
struct Counter {
  using State = std::int64_t;
  using Result = std::conditional_t<kWithKey, std::tuple<K, std::int64_t>, std::int64_t>;
  static constexpr bool kIgnoresGrouping = true;

  State start(T& /*first*/) { return 1; }
  void add(State& count, T& /*record*/) { ++count; }
  void merge(State& count, State& later) { count += later; }
  static std::int64_t term(T& /*record*/) { return 1; }
  static void add_terms(State& count, __int128_t sum) { count += static_cast<State>(sum); }

  void emit(const K& key, State count, auto& out) {
    if constexpr (kWithKey) {
      out.template emit<Result>(key, count);
    } else {
      out.template emit<Result>(count);
    }
  }
};

}  // namespace millrace::detail
