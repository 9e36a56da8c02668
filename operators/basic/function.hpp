#pragma once

// How users' functions are copied for each subtask, opened, called and closed.

#include <millrace/engine/base/record.hpp>
#include <millrace/engine/graph/graph.hpp>
#include <millrace/engine/runtime/operator.hpp>

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace millrace {

/// What per_subtask() returns.
template <class Factory>
struct PerSubtask {
  Factory factory;
};

/// Passes a function that cannot be copied. `factory()` is called once for each subtask, on that subtask's thread.
template <class Factory>
PerSubtask<Factory> per_subtask(Factory factory) {
  return {std::move(factory)};
}

namespace detail {

/// What a subtask gets for the argument `given`: a copy of it, or what its factory makes.
template <class Given>
auto instantiate(const Given& given) {
  if constexpr (kIsInstance<Given, PerSubtask>) {
    auto factory = given.factory;
    return factory();
  } else {
    return given;
  }
}

template <class Given>
struct FunctionType {
  using Type = Given;
};
template <class Factory>
struct FunctionType<PerSubtask<Factory>> {
  using Type = std::invoke_result_t<Factory&>;
};

template <class Given>
using FunctionOf = FunctionType<Given>::Type;

template <class F>
concept Opens = requires(F& function, RuntimeContext& context) { function.open(context); };

template <class F>
concept Closes = requires(F& function) { function.close(); };

// A name found in two bases is ambiguous. That reveals a member of any signature, even a private or overloaded one.
struct LifecycleNames {
  int open;
  int close;
  int on_timer;
};
template <class F>
struct WithLifecycleNames : F, LifecycleNames {};

template <class F>
concept Derivable = std::is_class_v<F> && !std::is_final_v<F>;

template <class F>
concept HasMemberOpen = requires { &F::open; } || (Derivable<F> && !requires { &WithLifecycleNames<F>::open; });

template <class F>
concept HasMemberClose = requires { &F::close; } || (Derivable<F> && !requires { &WithLifecycleNames<F>::close; });

template <class F>
concept HasMemberOnTimer =
    requires { &F::on_timer; } || (Derivable<F> && !requires { &WithLifecycleNames<F>::on_timer; });

/// The checks that apply to the function of any operator. Returns whether they passed.
template <class Given>
constexpr bool check_function() {
  using F = FunctionOf<Given>;
  constexpr bool kOpenFits = Opens<F> || !HasMemberOpen<F>;
  constexpr bool kCloseFits = Closes<F> || !HasMemberClose<F>;
  static_assert(std::copy_constructible<Given>,
                "Each subtask gets its own copy of a function, so pass one that cannot be copied as "
                "millrace::per_subtask(factory).");
  static_assert(kOpenFits,
                "A function's open() must be public and be declared as void open(millrace::RuntimeContext&).");
  static_assert(kCloseFits, "A function's close() must be public and be declared as void close().");
  return std::copy_constructible<Given> && kOpenFits && kCloseFits;
}

template <class F>
void open_function(F& function, RuntimeContext& context) {
  if constexpr (Opens<F>) function.open(context);
}

template <class F>
void close_function(F& function) {
  if constexpr (Closes<F>) function.close();
}

/// Whether `F` takes a `T`, in any manner, and then `Rest`.
template <class F, class T, class... Rest>
concept Accepts = std::is_invocable_v<F&, T&&, Rest...> || std::is_invocable_v<F&, T&, Rest...>;

/// Calls `function` on a record that nothing else needs, so it is moved unless the function wants to change it.
template <class F, class T, class... Rest>
[[gnu::always_inline]] inline decltype(auto) consume(F& function, T& record, Rest&&... rest) {
  if constexpr (std::is_invocable_v<F&, T&&, Rest...>) {
    return std::invoke(function, std::move(record), std::forward<Rest>(rest)...);
  } else {
    return std::invoke(function, record, std::forward<Rest>(rest)...);
  }
}

template <class F, class T>
using ResultOf = decltype(consume(std::declval<F&>(), std::declval<T&>()));

/// An operator built around one function, which it opens and closes.
template <class F, class Base = Operator>
class FunctionOperator : public Base {
 public:
  using Function = F;

  /// `make()` returns the function, which so need not be movable.
  template <class Make>
  FunctionOperator(OperatorContext& context, const Make& make) : context_(context), function_(make()) {}

  void open() override { open_function(function_, context_); }
  void close() override { close_function(function_); }

 protected:
  OperatorContext& context_;
  F function_;
};

/// Gives up a function that cannot be copied, once.
template <class F>
struct MovedIn {
  F operator()() const { return std::move(*held); }

  std::shared_ptr<F> held;
};

template <class Given>
inline constexpr bool kIsMovedIn = false;
template <class F>
inline constexpr bool kIsMovedIn<PerSubtask<MovedIn<F>>> = true;

/// Makes an `Op` for each subtask, from its own instance of the function `given` and copies of `arguments`. If `Op` has
/// state, it describes that with a static `state_spec(given, arguments...)`.
template <class Op, class Given, class... Arguments>
OperatorFactory factory_for(Given given, Arguments... arguments) {
  std::optional<StateSpec> state;
  if constexpr (requires { Op::state_spec(given, arguments...); }) state = Op::state_spec(given, arguments...);
  auto make_operator = [given = std::move(given), ... arguments = std::move(arguments)](OperatorContext& context) {
    const auto make = [&]() -> Op::Function {
      if constexpr (std::same_as<FunctionOf<Given>, typename Op::Function>) {
        return instantiate(given);
      } else {
        return {instantiate(given)};  // An aggregator or adapter around the user's function.
      }
    };
    return std::unique_ptr<Operator>(new Op(context, make, arguments...));
  };
  return OperatorFactory(std::move(make_operator), std::move(state)).once(kIsMovedIn<Given>);
}

/// For an operator with a single instance, whose function need not be copyable: it is moved there.
template <class Given>
auto sole_instance(Given given) {
  if constexpr (std::copy_constructible<Given>) {
    return given;
  } else {
    return per_subtask(MovedIn<Given>{std::make_shared<Given>(std::move(given))});
  }
}

}  // namespace detail
}  // namespace millrace
