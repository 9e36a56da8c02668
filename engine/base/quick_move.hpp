#pragma once

// Moving, copying and making records, with their short strings handled as short_text.hpp says.

#include <millrace/engine/base/prefetch.hpp>
#include <millrace/engine/base/record.hpp>
#include <millrace/engine/base/short_text.hpp>

namespace millrace::detail {

/// Becomes the moved string where it is needed, with no temporary in between.
struct MovedString {
  [[gnu::always_inline]] operator std::string() const {  // NOLINT(google-explicit-constructor)
    if (is_inline(text)) return short_string(text.data(), text.size());
    return std::move(text);
  }

  std::string& text;
};

/// Becomes a string with the view's text where it is needed, with no temporary in between.
struct ViewedString {
  [[gnu::always_inline]] operator std::string() const {  // NOLINT(google-explicit-constructor)
    if (kStringsHoldShortText && text.size() <= kShortChars) return short_string(ShortText::of(text), text.size());
    return std::string(text);
  }

  std::string_view text;
};

template <class T>
T&& moved(T& value) {
  return std::move(value);
}

inline MovedString moved(std::string& text) { return {text}; }

template <class T>
using IsString = std::is_same<T, std::string>;

template <class T>
concept HasStringField =
    !std::is_trivially_destructible_v<T> && (Tuple<T> || PlainStruct<T>) && (any_part<IsString, T, 1>());

/// The same as `T(std::move(record))`.
template <class T>
[[gnu::always_inline]] inline T quick_move(T& record) {
  if constexpr (HasStringField<T>) {
    return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      if constexpr (Tuple<T>) {
        return T(moved(std::get<kIndex>(record))...);
      } else {
        return T{moved(plain_field<kIndex>(record))...};
      }
    }(std::make_index_sequence<field_count<T>()>{});
  } else {
    return moved(record);
  }
}

/// Becomes quick_move(record) where it is needed, with no temporary in between.
template <class T>
struct MovedRecord {
  [[gnu::always_inline]] operator T() const { return quick_move(record); }  // NOLINT(google-explicit-constructor)

  T& record;
};

/// For emplace() and the like, in place of std::move.
template <class T>
decltype(auto) emplaced(T& record) {
  if constexpr (HasStringField<T>) {
    return MovedRecord<T>{record};
  } else {
    return moved(record);
  }
}

template <std::size_t kIndex, class T>
constexpr auto& declared_field(T& record) {
  if constexpr (Tuple<std::remove_const_t<T>>) {
    return std::get<kIndex>(record);
  } else {
    return plain_field<kIndex>(record);
  }
}

/// Calls `visit(field of to, field of from)` for each field.
template <class To, class From, class Visit>
[[gnu::always_inline]] inline void zip_fields(To& to, From& from, Visit visit) {
  [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) __attribute__((always_inline)) {
    (visit(declared_field<kIndex>(to), declared_field<kIndex>(from)), ...);
  }(std::make_index_sequence<field_count<To>()>{});
}

/// Flattened, or a large program would leave this a call within a call.
[[gnu::flatten]] inline void copy_long_text(std::string& to, const std::string& from) { to = from; }

/// The same as `to = from`, which reuses the memory that `to` owns.
template <class T>
[[gnu::always_inline]] inline void copy_over(T& to, const T& from) {
  if constexpr (std::same_as<T, std::string>) {
    if (is_inline(to) && from.size() <= kShortChars) {
      new (&to) std::string(short_string(from.data(), from.size()));
    } else {
      copy_long_text(to, from);
    }
  } else if constexpr (HasStringField<T>) {
    zip_fields(to, from, [](auto& one, const auto& other) __attribute__((always_inline)) { copy_over(one, other); });
  } else {
    to = from;
  }
}

/// Like `to = std::move(from)`, but `from` gets the memory that `to` owned, to be used again.
template <class T>
[[gnu::always_inline]] inline void move_over(T& to, T& from) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    to = from;
  } else if constexpr (std::same_as<T, std::string>) {
    if (is_inline(to) && is_inline(from)) return copy_over(to, from);
    to.swap(from);
    prefetch_for_writing(from.data());  // Another core may have read it last, and it will soon be reused or freed.
  } else if constexpr (Tuple<T> || HasStringField<T>) {
    zip_fields(to, from, [](auto& one, auto& other) __attribute__((always_inline)) { move_over(one, other); });
  } else if constexpr (Variant<T>) {
    if (to.index() != from.index() || from.valueless_by_exception()) return to.swap(from);
    boost::mp11::mp_with_index<std::variant_size_v<T>>(
        from.index(), [&](auto index) { move_over(*std::get_if<index>(&to), *std::get_if<index>(&from)); });
  } else {
    std::ranges::swap(to, from);
  }
}

/// With parentheses if it can, and else with braces.
template <class T, class... Arguments>
[[gnu::always_inline]] inline T& construct_plainly(void* storage, Arguments&&... arguments) {
  if constexpr (std::is_constructible_v<T, Arguments...>) {
    return *new (storage) T(std::forward<Arguments>(arguments)...);
  } else {
    return *new (storage) T{std::forward<Arguments>(arguments)...};
  }
}

/// Constructs a record in `storage` from `arguments`, with a quick path where a view becomes a string.
template <class T, class... Arguments>
[[gnu::always_inline]] inline T& construct_record(void* storage, Arguments&&... arguments) {
  constexpr bool kHasView = (std::same_as<std::remove_cvref_t<Arguments>, std::string_view> || ...);
  if constexpr (kHasView && std::same_as<T, std::string> && sizeof...(Arguments) == 1) {
    return *new (storage) T(ViewedString{arguments...});
  } else if constexpr (sizeof...(Arguments) == 1 && (std::same_as<Arguments, T> && ...)) {
    return *new (storage) T(quick_move(arguments...));
  } else if constexpr (kHasView &&
                       requires { requires HasStringField<T> && field_count<T>() == sizeof...(Arguments); }) {
    const auto adapted = []<std::size_t kIndex, class Argument>(Argument&& argument) -> decltype(auto) {
      using Field = std::remove_cvref_t<decltype(declared_field<kIndex>(std::declval<T&>()))>;
      if constexpr (std::same_as<Field, std::string> && std::same_as<std::remove_cvref_t<Argument>, std::string_view>) {
        return ViewedString{argument};
      } else {
        return std::forward<Argument>(argument);
      }
    };
    return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) __attribute__((always_inline)) -> T& {
      return construct_plainly<T>(storage, adapted.template operator()<kIndex>(std::forward<Arguments>(arguments))...);
    }(std::index_sequence_for<Arguments...>());
  } else {
    return construct_plainly<T>(storage, std::forward<Arguments>(arguments)...);
  }
}

}  // namespace millrace::detail
