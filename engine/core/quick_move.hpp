#pragma once

// libstdc++ moves a short string with a memcpy of its exact length, whose branches mispredict on real text. Copying
// the string's whole inline buffer is two loads and two stores.

#include <millrace/engine/core/record.hpp>

namespace millrace::detail {

#ifdef __GLIBCXX__
inline constexpr std::size_t kInlineChars = 15;
#else
inline constexpr std::size_t kInlineChars = 0;  // Other libraries need no help.
#endif

/// A string of the first `size` of the kInlineChars characters at `chars`.
[[gnu::flatten]] inline std::string short_string(const char* chars, std::size_t size) {
  std::string text(chars, kInlineChars);
  text.erase(size);
  return text;
}

/// Becomes the moved string where it is needed, with no temporary in between.
struct MovedString {
  [[gnu::always_inline]] operator std::string() const {  // NOLINT(google-explicit-constructor)
    if (text.capacity() == kInlineChars) return short_string(text.data(), text.size());
    return std::move(text);
  }

  std::string& text;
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

}  // namespace millrace::detail
