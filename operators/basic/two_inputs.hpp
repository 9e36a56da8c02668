#pragma once

// The engine knows only operators of one input type. Two connected streams become one stream of Either.

#include <millrace/operators/basic/function.hpp>

#include <variant>

namespace millrace::detail {

template <class First, class Second>
using Either = std::variant<First, Second>;

template <class Both, std::size_t kSide>
struct ToEither {
  Both operator()(std::variant_alternative_t<kSide, Both>& record) const {
    return Both(std::in_place_index<kSide>, emplaced(record));
  }
};

/// Calls one of two functions, by the side that the record came from.
template <class OnFirst, class OnSecond>
struct FunctionPair {
  void open(RuntimeContext& context) {
    open_function(on_first, context);
    second_opened = true;
    open_function(on_second, context);
  }

  void close() {
    std::exception_ptr failure;
    try {
      close_function(on_first);
    } catch (...) {
      failure = std::current_exception();
    }
    if (second_opened) close_function(on_second);
    if (failure) std::rethrow_exception(failure);
  }

  template <class T, class... Rest>
    requires Accepts<OnFirst, T, Rest&...>
  decltype(auto) first(T& record, Rest&... rest) {
    return consume(on_first, record, rest...);
  }

  template <class T, class... Rest>
    requires Accepts<OnSecond, T, Rest&...>
  decltype(auto) second(T& record, Rest&... rest) {
    return consume(on_second, record, rest...);
  }

  OnFirst on_first;
  OnSecond on_second;
  bool second_opened = false;
};

/// Calls a function's member `first` or `second`.
template <class F, std::size_t kSide>
struct Side {
  template <class... Arguments, class Self = F>
  auto operator()(Arguments&&... arguments) const
      -> decltype(std::declval<Self&>().first(std::forward<Arguments>(arguments)...)) {
    return function.first(std::forward<Arguments>(arguments)...);
  }

  F& function;
};

template <class F>
struct Side<F, 1> {
  template <class... Arguments, class Self = F>
  auto operator()(Arguments&&... arguments) const
      -> decltype(std::declval<Self&>().second(std::forward<Arguments>(arguments)...)) {
    return function.second(std::forward<Arguments>(arguments)...);
  }

  F& function;
};

/// Turns a function with members `first` and `second` into a function of Either that returns `Result`.
template <class Both, class Result, class F>
struct OnEither {
  void open(RuntimeContext& context) { open_function(function, context); }
  void close() { close_function(function); }

  template <class... Rest>
  Result operator()(Both&& record, Rest&... rest) {
    return record.index() == 0 ? call<0>(record, rest...) : call<1>(record, rest...);
  }

  template <class Context, class Self = F>
    requires HasMemberOnTimer<Self>
  void on_timer(Timestamp time, Context& context) {
    constexpr bool kFits = requires { function.on_timer(time, context); };
    static_assert(kFits, MILLRACE_WRONG_ON_TIMER);
    if constexpr (kFits) function.on_timer(time, context);
  }

  template <std::size_t kSide, class... Rest>
  Result call(Both& record, Rest&... rest) {
    Side<F, kSide> side{function};
    constexpr bool kFits = Accepts<Side<F, kSide>, std::variant_alternative_t<kSide, Both>, Rest&...>;
    static_assert(kFits,
                  "Connected streams need a function for each stream, or an object with members first and second, that "
                  "takes that stream's record and the collector or context.");
    if constexpr (kFits) return static_cast<Result>(consume(side, *std::get_if<kSide>(&record), rest...));
  }

  F function;
};

/// The key of an Either.
template <class K, class KeyOfFirst, class KeyOfSecond>
struct KeyOfEither {
  /// The key is copied only if a side computes it, or holds it as another type.
  template <class First, class Second>
  decltype(auto) operator()(const Either<First, Second>& record) {
    using Key = std::conditional_t<std::same_as<std::invoke_result_t<KeyOfFirst&, const First&>, const K&> &&
                                       std::same_as<std::invoke_result_t<KeyOfSecond&, const Second&>, const K&>,
                                   const K&, K>;
    if (record.index() == 0) return static_cast<Key>(of_first(*std::get_if<0>(&record)));
    return static_cast<Key>(of_second(*std::get_if<1>(&record)));
  }

  KeyOfFirst of_first;
  KeyOfSecond of_second;
};

/// The key of an Either whose second side is broadcast, and is never asked for one.
template <class KeyOf>
struct KeyOfFirst {
  static constexpr bool kSecondIsBroadcast = true;

  decltype(auto) operator()(const auto& record) { return key_of(*std::get_if<0>(&record)); }

  KeyOf key_of;
};

}  // namespace millrace::detail
