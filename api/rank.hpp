#pragma once

#include <millrace/api/stream.hpp>
#include <millrace/operators/basic/field.hpp>
#include <millrace/operators/basic/top_n.hpp>

namespace millrace::detail {

/// Returns `use(selector)` for the rank that a user gave to top_n().
template <class Result, class T, class Rank, class Use>
auto with_rank(Rank rank, Use use) {
  if constexpr (!Text<Rank>) {
    constexpr bool kFits = std::invocable<Rank&, const T&>;
    static_assert(kFits,
                  "top_n(count, rank) needs a member pointer, a field's name, or a function that takes a const "
                  "reference to the stream's record.");
    if constexpr (kFits) {
      return use(selector_for<T>(std::move(rank)));
    } else {
      return Mistake{};
    }
  } else if constexpr (check_named_fields<T>()) {
    return with_field<Result, T>(rank, [&](auto field) -> Result {
      if constexpr (Ordered<Selected<decltype(field), T>>) return use(field);
      throw Error("top_n: the values of field \"{}\" have no order. Choose another field.", rank);
    });
  } else {
    return Mistake{};
  }
}

}  // namespace millrace::detail
