#pragma once

// Reaches the fields of a plain struct, by a structured binding for each number of them.

#include <boost/preprocessor/repetition/enum_params.hpp>
#include <boost/preprocessor/repetition/repeat_from_to.hpp>

#include <cstddef>
#include <type_traits>
#include <utility>

namespace millrace::detail {

inline constexpr std::size_t kMostPlainFields = 64;

template <std::size_t kCount>
struct Bindings;

#define MILLRACE_BINDINGS(depth, count, unused)                   \
  template <>                                                     \
  struct Bindings<count> {                                        \
    template <class Pick, class T>                                \
    static constexpr decltype(auto) apply(T& record) {            \
      auto& [BOOST_PP_ENUM_PARAMS_Z(depth, count, f)] = record;   \
      return Pick::from(BOOST_PP_ENUM_PARAMS_Z(depth, count, f)); \
    }                                                             \
  };
BOOST_PP_REPEAT_FROM_TO(1, 65, MILLRACE_BINDINGS, )
#undef MILLRACE_BINDINGS

template <std::size_t>
struct Skipped {
  constexpr Skipped(const auto& /*field*/) {}  // NOLINT(google-explicit-constructor)
};

/// Returns the argument that comes after `Before`. With `kCopiesScalars`, it copies a scalar. That may be a bit-field
/// or packed, and a const reference would then be to a temporary.
template <class Before, bool kCopiesScalars>
struct PickField;

template <std::size_t... kBefore, bool kCopiesScalars>
struct PickField<std::index_sequence<kBefore...>, kCopiesScalars> {
  template <class Field>
  using Result = std::conditional_t<kCopiesScalars && std::is_scalar_v<Field>, std::remove_cv_t<Field>, Field&>;

  template <class Field, class... Later>
  static constexpr Result<Field> from(Skipped<kBefore>... /*earlier*/, Field& field, const Later&... /*later*/) {
    return field;  // NOLINT(bugprone-return-const-ref-from-parameter): a field lives as long as its record
  }
};

}  // namespace millrace::detail
