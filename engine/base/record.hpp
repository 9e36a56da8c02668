#pragma once

// One way to reach the fields of a tuple, a plain struct or a MILLRACE_RECORD.

#include <millrace/engine/base/bindings.hpp>
#include <millrace/engine/base/traits.hpp>

#include <boost/describe/class.hpp>
#include <boost/describe/members.hpp>
#include <boost/mp11/algorithm.hpp>

#include <cstddef>
#include <exception>

/// Names a struct's fields, for printing, JSON, CSV and choosing a field by name. Put it after the struct, in the
/// same namespace, and list every field.
#define MILLRACE_RECORD(Type, ...)                                                                           \
  BOOST_DESCRIBE_STRUCT(Type, (), (__VA_ARGS__))                                                             \
  [[maybe_unused]] constexpr std::string_view millrace_record_name(const Type*) { return #Type; }            \
  static_assert(::millrace::detail::Record<Type>, "MILLRACE_RECORD must be in its struct's own namespace."); \
  static_assert(::millrace::detail::lists_every_field<Type>(),                                               \
                "MILLRACE_RECORD must list every field of its "                                              \
                "struct.");

/// For Millrace's own types, inside the class: the members that a checkpoint saves. Their names are part of the format.
#define MILLRACE_SAVED_FIELDS(Type, ...)                \
  BOOST_DESCRIBE_CLASS(Type, (), (__VA_ARGS__), (), ()) \
  [[maybe_unused]] friend constexpr bool millrace_saved_fields(const Type*) { return true; }

namespace millrace::detail {

template <class T>
concept Record = requires(const T* record) { millrace_record_name(record); };

template <Record T>
using Members = boost::describe::describe_members<T, boost::describe::mod_public>;

/// The `name` and member `pointer` of one field of a MILLRACE_RECORD.
template <Record T, std::size_t kIndex>
using Member = boost::mp11::mp_at_c<Members<T>, kIndex>;

template <class Derived>
struct AnyBaseOf {
  template <class Base>
    requires std::is_base_of_v<Base, Derived>
  operator Base() const;  // NOLINT(google-explicit-constructor)
};

template <std::size_t>
struct AnyValue {
  template <class T>
  operator T() const {  // NOLINT(google-explicit-constructor)
    std::terminate();   // Never called, but Clang wants a body for types in an unnamed namespace.
  }
};

template <class T, std::size_t... kIndex>
constexpr bool takes_values(std::index_sequence<kIndex...> /*values*/) {
  return requires { T{AnyValue<kIndex>{}...}; };
}

/// The most values that can initialise an aggregate.
template <class T, std::size_t kCount = 0>
constexpr std::size_t plain_field_count() {
  if constexpr (kCount > kMostPlainFields) {
    return kCount;
  } else if constexpr (takes_values<T>(std::make_index_sequence<kCount>{}) &&
                       !takes_values<T>(std::make_index_sequence<kCount + 1>{})) {
    return kCount;
  } else {
    return plain_field_count<T, kCount + 1>();
  }
}

/// Braces spread their values over a C array's elements, which are then counted as fields. Parentheses do not.
template <class T, std::size_t... kIndex>
constexpr bool has_no_array(std::index_sequence<kIndex...> /*fields*/) {
#ifdef __cpp_aggregate_paren_init
  return sizeof...(kIndex) < 2 || std::is_constructible_v<T, AnyValue<kIndex>...>;
#else
  return true;
#endif
}

/// A struct whose fields a structured binding can reach.
template <class T>
concept PlainStruct =
    std::is_class_v<T> && std::is_aggregate_v<T> && !Container<T> && !requires { T{AnyBaseOf<T>{}}; } &&
    plain_field_count<T>() <= kMostPlainFields && (plain_field_count<T>() > 0 || std::is_empty_v<T>) &&
    has_no_array<T>(std::make_index_sequence<plain_field_count<T>()>{});

/// In the order of their declaration, whatever a MILLRACE_RECORD says.
template <std::size_t kIndex, class T>
constexpr auto& plain_field(T& record) {
  using Plain = std::remove_const_t<T>;
  // Without its const, a bit-field fails to compile, where it would dangle.
  auto& found =
      Bindings<plain_field_count<Plain>()>::template apply<PickField<std::make_index_sequence<kIndex>, false>>(
          const_cast<Plain&>(record));
  if constexpr (std::is_const_v<T>) {
    return std::as_const(found);
  } else {
    return found;
  }
}

template <class T>
concept HasFields = Tuple<T> || Record<T> || PlainStruct<T>;

template <HasFields T>
constexpr std::size_t field_count() {
  if constexpr (Tuple<T>) {
    return std::tuple_size_v<T>;
  } else if constexpr (Record<T>) {
    return boost::mp11::mp_size<Members<T>>::value;
  } else {
    return plain_field_count<T>();
  }
}

template <class T>
constexpr bool lists_every_field() {
  if constexpr (Record<T> && PlainStruct<T>) {
    return field_count<T>() == plain_field_count<T>();
  } else {
    return true;
  }
}

template <std::size_t kIndex, class T>
constexpr auto& field(T& record) {
  using Plain = std::remove_const_t<T>;
  if constexpr (Tuple<Plain>) {
    return std::get<kIndex>(record);
  } else if constexpr (Record<Plain>) {
    return record.*Member<Plain, kIndex>::pointer;
  } else {
    return plain_field<kIndex>(record);
  }
}

/// Like field(), and it can also read a bit-field.
template <std::size_t kIndex, class T>
constexpr decltype(auto) read_field(const T& record) {
  if constexpr (Tuple<T> || Record<T>) {
    return field<kIndex>(record);
  } else {
    return Bindings<plain_field_count<T>()>::template apply<PickField<std::make_index_sequence<kIndex>, true>>(record);
  }
}

template <class T, std::size_t kIndex>
using FieldType = std::remove_cvref_t<decltype(read_field<kIndex>(std::declval<const T&>()))>;

/// Calls `visit` with each field's index, as a std::integral_constant.
template <HasFields T, class Visit>
constexpr void for_each_field(Visit visit) {
  [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    (visit(std::integral_constant<std::size_t, kIndex>{}), ...);
  }(std::make_index_sequence<field_count<T>()>{});
}

/// Whether `Test` holds for `T` or a type that it is made of. The depth ends the search in a recursive type.
template <template <class> class Test, class T, int kDepth = 5>
constexpr bool any_part() {
  if constexpr (Test<T>::value || kDepth == 0 || Text<T>) {
    return Test<T>::value;
  } else if constexpr (Optional<T> || Container<T>) {
    return any_part<Test, std::remove_cv_t<typename T::value_type>, kDepth - 1>();
  } else if constexpr (Variant<T>) {
    return []<class... Choices>(std::variant<Choices...>*) {
      return (any_part<Test, Choices, kDepth - 1>() || ...);
    }(static_cast<T*>(nullptr));
  } else if constexpr (HasFields<T>) {
    return []<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      return (any_part<Test, FieldType<T, kIndex>, kDepth - 1>() || ...);
    }(std::make_index_sequence<field_count<T>()>{});
  } else {
    return false;
  }
}

/// For tests that only a type with a destructor can pass. It keeps unions from a structured binding, which rejects
/// them.
template <template <class> class Test, class T>
concept AnyOwningPart = !std::is_trivially_destructible_v<T> && (any_part<Test, T>());

template <class T>
using IsMoveOnly = std::bool_constant<!std::is_copy_constructible_v<T> && !std::is_array_v<T>>;

/// Stricter than std::copy_constructible, which is true of a struct that holds a vector of unique_ptr.
template <class T>
concept Copyable = std::is_copy_constructible_v<T> && !AnyOwningPart<IsMoveOnly, T>;

template <class T>
using IsView = std::bool_constant<std::same_as<T, std::string_view> || kIsSpan<T>>;

template <class T>
concept HoldsView = std::same_as<T, const char*> || (alignof(T) >= alignof(std::string_view) &&
                                                     sizeof(T) >= sizeof(std::string_view) && (any_part<IsView, T>()));

}  // namespace millrace::detail
