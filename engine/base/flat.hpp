#pragma once

#include <millrace/engine/base/record.hpp>

namespace millrace::detail {

/// Converts to any number, and to nothing else.
struct AnyNumber {
  template <class T>
    requires std::is_arithmetic_v<T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

/// It has no room for a pointer as well.
template <class T>
concept WordOfNumbers = std::is_aggregate_v<T> && sizeof(T) == sizeof(void*) && requires { T{AnyNumber{}}; };

/// Whether a value's bytes are all that there is to it, so that a copy of them is as good in another process.
template <class T>
constexpr bool is_flat() {
  if constexpr (std::is_array_v<T>) {
    return is_flat<std::remove_all_extents_t<T>>();
  } else if constexpr (!std::is_trivially_copy_constructible_v<T> || !std::is_trivially_destructible_v<T>) {
    return false;
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T> || TimePoint<T> || TimeSpan<T> ||
                       std::same_as<T, __int128_t> || alignof(T) < alignof(void*) || WordOfNumbers<T>) {
    return true;
  } else if constexpr (Optional<T> || kIsArray<T>) {
    return is_flat<std::remove_cv_t<typename T::value_type>>();
  } else if constexpr (Tuple<T> || Variant<T>) {
    return []<template <class...> class List, class... Parts>(List<Parts...>*) {
      return ((std::is_object_v<Parts> && is_flat<std::remove_cvref_t<Parts>>()) && ...);
    }(static_cast<T*>(nullptr));
  } else if constexpr (HasFields<T>) {
    return []<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      return (is_flat<FieldType<T, kIndex>>() && ...);
    }(std::make_index_sequence<field_count<T>()>{});
  } else {
    return false;
  }
}

}  // namespace millrace::detail
