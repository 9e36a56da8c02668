#pragma once

// The standard types that records are built from, as concepts.

#include <array>
#include <chrono>
#include <concepts>
#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

namespace millrace::detail {

template <class T, template <class...> class Template>
inline constexpr bool kIsInstance = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIsInstance<Template<Arguments...>, Template> = true;

template <class T>
concept Tuple = kIsInstance<T, std::tuple> || kIsInstance<T, std::pair>;

template <class T>
concept Optional = kIsInstance<T, std::optional>;

template <class T>
concept Variant = kIsInstance<T, std::variant>;

template <class T>
concept TimeSpan = kIsInstance<T, std::chrono::duration>;

template <class T>
concept TimePoint =
    kIsInstance<T, std::chrono::time_point> && std::same_as<typename T::clock, std::chrono::system_clock>;

template <class T>
concept Text = std::convertible_to<const T&, std::string_view>;

template <class T>
concept TextView = std::same_as<T, std::string_view> || std::same_as<T, const char*> || std::same_as<T, char*>;

/// Excludes types such as std::filesystem::path, whose elements are of their own type.
template <class T>
concept Container = !Text<T> && requires(const T& container) {
  typename T::value_type;
  container.begin();
  container.end();
  requires !std::same_as<std::iter_value_t<decltype(container.begin())>, T>;
};

template <class T>
concept SmartPointer = requires(const T& pointer) {
  { *pointer } -> std::same_as<typename T::element_type&>;
  pointer.get();
};

template <class T>
inline constexpr bool kIsArray = false;
template <class T, std::size_t kSize>
inline constexpr bool kIsArray<std::array<T, kSize>> = true;

template <class T>
inline constexpr bool kIsSpan = false;
template <class T, std::size_t kExtent>
inline constexpr bool kIsSpan<std::span<T, kExtent>> = true;

template <class T>
struct OwnedType {
  using Type = std::conditional_t<TextView<T>, std::string, T>;
};

/// The type that can keep a `T` after its source is gone: text views and literals become std::string, in tuples too.
template <class T>
using Owned = OwnedType<std::decay_t<T>>::Type;

template <class... Parts>
struct OwnedType<std::tuple<Parts...>> {
  using Type = std::tuple<Owned<Parts>...>;
};
template <class First, class Second>
struct OwnedType<std::pair<First, Second>> {
  using Type = std::pair<Owned<First>, Owned<Second>>;
};
template <class T>
struct OwnedType<std::optional<T>> {
  using Type = std::optional<Owned<T>>;
};

}  // namespace millrace::detail
