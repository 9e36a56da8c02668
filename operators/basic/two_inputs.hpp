#pragma once

// An operator may have a second input, with a record type of its own. Each batch is from one of the two.

#include <millrace/operators/basic/function.hpp>

namespace millrace::detail {

/// Stands where an operator's input type goes. There are no values of this type.
template <class First, class Second>
struct TwoInputs {};

/// A tuple of the record types of an operator whose input type is `In`.
template <class In>
using InputTypes =
    boost::mp11::mp_rename<std::conditional_t<kIsInstance<In, TwoInputs>, In, std::tuple<In>>, std::tuple>;

/// Calls `visit(input, records)`, where `input` is a std::integral_constant that tells which input the batch is from.
template <class In>
[[gnu::always_inline]] inline void with_input(Batch& batch, auto visit) {
  using boost::mp11::mp_first, boost::mp11::mp_second, boost::mp11::mp_size_t;
  if constexpr (kIsInstance<In, TwoInputs>) {
    if (batch.input == 1) return visit(mp_size_t<1>(), batch.storage<mp_second<In>>());
  }
  visit(mp_size_t<0>(), batch.storage<mp_first<InputTypes<In>>>());
}

/// Calls a function's member `first` or `second`.
template <class F, std::size_t kInput>
struct MemberFor {
  template <class... Arguments, class Self = F>
    requires(kInput == 0)
  auto operator()(Arguments&&... arguments) const
      -> decltype(std::declval<Self&>().first(std::forward<Arguments>(arguments)...)) {
    return function.first(std::forward<Arguments>(arguments)...);
  }

  template <class... Arguments, class Self = F>
    requires(kInput == 1)
  auto operator()(Arguments&&... arguments) const
      -> decltype(std::declval<Self&>().second(std::forward<Arguments>(arguments)...)) {
    return function.second(std::forward<Arguments>(arguments)...);
  }

  F& function;
};

/// consume(), by the member of `function` that is for that input if there are two.
template <class In, std::size_t kInput, class F>
[[gnu::always_inline]] inline decltype(auto) consume_from(F& function, auto& record, auto&... rest) {
  if constexpr (kIsInstance<In, TwoInputs>) {
    MemberFor<F, kInput> member{function};
    return consume(member, record, rest...);
  } else {
    return consume(function, record, rest...);
  }
}

/// Two functions, as one object with members `first` and `second`.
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

}  // namespace millrace::detail
