#pragma once

#include <millrace/operators/basic/function.hpp>

namespace millrace {

/// What mergeable() returns. It calls the function, at no cost of its own.
template <class F>
struct Mergeable {
  template <class Left, class Right>
    requires std::invocable<F&, Left, Right>
  decltype(auto) operator()(Left&& left, Right&& right) {
    return std::invoke(function, std::forward<Left>(left), std::forward<Right>(right));
  }

  F function;
};

/// For reduce() on windows: promises that the result does not depend on the order of the records, or on how they are
/// grouped. They are then reduced before they change subtask, and once for all the sliding windows that they are in.
template <class F>
Mergeable<F> mergeable(F function) {
  static_assert(std::copy_constructible<F> && !detail::HasMemberOpen<F> && !detail::HasMemberClose<F>,
                "mergeable(function) needs a plain function that can be copied, with no open() or close().");
  return {std::move(function)};
}

}  // namespace millrace
