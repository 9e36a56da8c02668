#pragma once

// A description of a record type as data, so that the JSON and CSV readers are compiled once and stay out of headers.

#include <millrace/engine/base/compact_string.hpp>
#include <millrace/engine/base/text.hpp>
#include <millrace/engine/base/utf8.hpp>

#include <array>
#include <span>
#include <vector>

/// Gives a field of a MILLRACE_RECORD another name in JSON and CSV. Put it after that macro.
#define MILLRACE_FIELD_NAME(Type, member, name)                                                                   \
  [[maybe_unused]] constexpr std::string_view millrace_field_name(const Type*,                                    \
                                                                  ::millrace::detail::MemberTag<&Type::member>) { \
    return name;                                                                                                  \
  }

// A macro, since a static_assert takes only a literal.
#define MILLRACE_UNSUPPORTED_FIELD                                                                            \
  "JSON and CSV need a MILLRACE_RECORD struct or a tuple, made of strings, numbers, booleans, times, enums, " \
  "optionals, vectors, maps with string keys and other such records."

namespace millrace::detail {

template <auto kMember>
struct MemberTag {};

/// What a field is called in files.
template <Record T, std::size_t kIndex>
constexpr std::string_view stored_name() {
  constexpr const T* kRecord = nullptr;
  using Tag = MemberTag<Member<T, kIndex>::pointer>;
  if constexpr (requires { millrace_field_name(kRecord, Tag{}); }) {
    return millrace_field_name(kRecord, Tag{});
  } else {
    return Member<T, kIndex>::name;
  }
}

template <class T>
concept List = Container<T> && requires(T& list) {
  { list.emplace_back() } -> std::same_as<typename T::value_type&>;
};

template <class T>
concept TextMap = Container<T> && requires(T& map) {
  requires std::same_as<typename T::key_type, std::string>;
  map.try_emplace(std::string());
};

struct Shape {
  enum class Kind : std::uint8_t {
    boolean,
    integer,
    floating,
    text,
    bytes,
    raw_json,
    time,
    enumeration,
    optional,
    list,
    map,
    record,
    tuple
  };

  struct Field {
    std::string_view name;  ///< Empty in a tuple.
    const Shape* shape;
    void* (*in)(void* record);
  };

  struct Enumerator {
    std::string_view name;
    std::int64_t value;
  };

  bool is_container() const { return kind == Kind::list || kind == Kind::map; }

  Kind kind;
  std::size_t size = 0;  ///< Of a number or an enum.
  bool is_signed = false;
  bool is_compact = false;  ///< Of text: a CompactString, and not a std::string.
  std::span<const Field> fields{};
  std::span<const Enumerator> enumerators{};
  const Shape* (*element)() = nullptr;  ///< Of an optional, a list or a map. A function, as a type may contain itself.
  void* (*add)(void* container,
               std::string_view key) = nullptr;  ///< Adds an element. Null if the key is there already.
  void (*clear)(void* container) = nullptr;
  bool (*set_time)(void* time, std::chrono::sys_seconds,
                   std::chrono::nanoseconds) = nullptr;  ///< False if out of range.
};

template <class T>
constexpr Shape make_shape();

template <class T>
inline constexpr Shape kShape = make_shape<T>();

template <class T>
const Shape* shape_of() {
  return &kShape<T>;
}

template <class T, std::size_t kIndex>
constexpr Shape::Field make_field() {
  std::string_view name;
  if constexpr (Record<T>) name = stored_name<T, kIndex>();
  return {name, &kShape<FieldType<T, kIndex>>,
          [](void* record) -> void* { return &field<kIndex>(*static_cast<T*>(record)); }};
}

template <class T>
inline constexpr auto kFields = []<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
  return std::array<Shape::Field, sizeof...(kIndex)>{make_field<T, kIndex>()...};
}(std::make_index_sequence<field_count<T>()>{});

template <class T>
inline constexpr auto kEnumerators = []<template <class...> class List, class... Named>(List<Named...>) {
  return std::array{Shape::Enumerator{Named::name, static_cast<std::int64_t>(Named::value)}...};
}(boost::describe::describe_enumerators<T>{});

template <class T>
bool set_time(void* time, std::chrono::sys_seconds seconds, std::chrono::nanoseconds fraction) {
  using Unit = T::duration;
  constexpr std::chrono::sys_seconds kLatest(std::chrono::seconds(
      static_cast<std::int64_t>(std::min(std::chrono::duration<double>(Unit::max()).count(), 0x1p62)) - 1));
  if (seconds >= kLatest || seconds.time_since_epoch() <= -kLatest.time_since_epoch()) return false;
  *static_cast<T*>(time) = std::chrono::floor<Unit>(seconds) + std::chrono::floor<Unit>(fraction);
  return true;
}

template <class T>
void* add_element(void* erased, [[maybe_unused]] std::string_view key) {
  T& container = *static_cast<T*>(erased);
  if constexpr (Optional<T>) {
    return &container.emplace();
  } else if constexpr (List<T>) {
    return &container.emplace_back();
  } else {
    const auto [entry, added] = container.try_emplace(std::string(key));
    return added ? &entry->second : nullptr;
  }
}

template <class T, class Element>
constexpr Shape container_shape(Shape::Kind kind) {
  return {.kind = kind, .element = shape_of<Element>, .add = add_element<T>, .clear = [](void* container) {
            *static_cast<T*>(container) = T();
          }};
}

template <class T>
constexpr Shape make_shape() {
  using enum Shape::Kind;
  if constexpr (std::same_as<T, bool>) {
    return {boolean};
  } else if constexpr (std::integral<T>) {
    return {integer, sizeof(T), std::is_signed_v<T>};
  } else if constexpr (std::same_as<T, float> || std::same_as<T, double>) {
    return {floating, sizeof(T)};
  } else if constexpr (std::same_as<T, std::string>) {
    return {text};
  } else if constexpr (std::same_as<T, CompactString>) {
    return {.kind = text, .is_compact = true};
  } else if constexpr (std::same_as<T, Bytes>) {
    return {bytes};
  } else if constexpr (std::same_as<T, RawJson>) {
    return {raw_json};
  } else if constexpr (TimePoint<T>) {
    return {.kind = time, .set_time = set_time<T>};
  } else if constexpr (TimeSpan<T>) {
    return make_shape<typename T::rep>();
  } else if constexpr (NamedEnum<T>) {
    return {.kind = enumeration,
            .size = sizeof(T),
            .is_signed = std::is_signed_v<std::underlying_type_t<T>>,
            .enumerators = kEnumerators<T>};
  } else if constexpr (std::is_enum_v<T>) {
    return make_shape<std::underlying_type_t<T>>();
  } else if constexpr (Optional<T>) {
    return container_shape<T, typename T::value_type>(optional);
  } else if constexpr (List<T>) {
    return container_shape<T, typename T::value_type>(list);
  } else if constexpr (TextMap<T>) {
    return container_shape<T, typename T::mapped_type>(map);
  } else if constexpr (Record<T> || Tuple<T>) {
    static_assert(std::default_initializable<T>, "A record that is read from JSON or CSV needs a default constructor.");
    return {.kind = Record<T> ? record : tuple, .fields = kFields<T>};
  } else {
    static_assert(false, MILLRACE_UNSUPPORTED_FIELD);
    return {text};
  }
}

}  // namespace millrace::detail
