#pragma once

// Turns values into bytes and back. docs/checkpoint-format.md defines the encoding.

#include <millrace/engine/base/compact_string.hpp>
#include <millrace/engine/base/quick_move.hpp>
#include <millrace/engine/base/utf8.hpp>
#include <millrace/engine/serialization/schema.hpp>

#include <boost/describe/enumerators.hpp>

#include <algorithm>
#include <array>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <new>
#include <queue>
#include <set>
#include <stack>
#include <unordered_map>
#include <unordered_set>

namespace millrace {

/// Specialise this to save a type that is no MILLRACE_RECORD, tuple or standard container, as one that is:
///
///     template <> struct millrace::SavedAs<Money> {
///       static std::int64_t save(const Money& money) { return money.cents(); }
///       static Money restore(std::int64_t cents) { return Money(cents); }
///     };
template <class T>
struct SavedAs {};

namespace detail {

enum class Form : std::uint8_t {
  opaque,
  hooked,
  number,
  enumeration,
  text,
  time,
  optional,
  variant,
  tuple,
  record,
  array,
  adaptor,
  container
};

template <class T>
concept SavesFields = boost::describe::has_describe_members<T>::value &&
                      (Record<T> || requires(const T* record) { millrace_saved_fields(record); }) &&
                      (std::default_initializable<T> || std::is_aggregate_v<T>);

template <class T>
concept SoleOwner =
    kIsInstance<T, std::unique_ptr> && std::same_as<T, std::unique_ptr<typename T::element_type>> && requires {
      sizeof(typename T::element_type);
    } && std::move_constructible<typename T::element_type> && !std::is_polymorphic_v<typename T::element_type>;

template <class T>
concept TupleOfValues = Tuple<T> && boost::mp11::mp_all_of<T, std::is_object>::value;

template <class T, template <class...> class... Templates>
concept InstanceOfAny = (kIsInstance<T, Templates> || ...);

template <class Argument>
using IsStateless = std::bool_constant<std::is_empty_v<Argument> && std::is_default_constructible_v<Argument>>;

/// Whether the elements can be moved, and the template's arguments from the `kFirst` on, such as a comparator, hold
/// nothing that would be lost.
template <class T, std::size_t kFirst>
concept HoldsOnlyElements =
    boost::mp11::mp_all_of<boost::mp11::mp_take_c<boost::mp11::mp_rename<T, std::tuple>, kFirst>,
                           std::is_move_constructible>::value &&
    boost::mp11::mp_all_of<boost::mp11::mp_drop_c<boost::mp11::mp_rename<T, std::tuple>, kFirst>, IsStateless>::value;

/// Not a class that derives from one, or only looks like one: that may hold more than its elements.
template <class T>
concept StandardContainer =
    (InstanceOfAny<T, std::vector, std::deque, std::list, std::forward_list, std::set, std::multiset,
                   std::unordered_set, std::unordered_multiset> &&
     HoldsOnlyElements<T, 1>) ||
    (InstanceOfAny<T, std::map, std::multimap, std::unordered_map, std::unordered_multimap> && HoldsOnlyElements<T, 2>);

template <class T>
concept StandardAdaptor = InstanceOfAny<T, std::queue, std::stack, std::priority_queue> &&
                          StandardContainer<typename T::container_type> && HoldsOnlyElements<T, 2>;

template <class T>
constexpr Form form_of() {
  if constexpr (requires { &SavedAs<T>::restore; })
    return Form::hooked;
  else if constexpr (std::is_arithmetic_v<T> || std::same_as<T, __int128_t> || std::same_as<T, __uint128_t>)
    return Form::number;
  else if constexpr (std::is_enum_v<T>)
    return Form::enumeration;
  else if constexpr (SavesFields<T>)
    return Form::record;
  else if constexpr (std::same_as<T, CompactString> || std::same_as<T, std::string> || std::same_as<T, Bytes> ||
                     std::same_as<T, RawJson>)
    return Form::text;
  else if constexpr (TimePoint<T> || TimeSpan<T>)
    return Form::time;
  else if constexpr (Optional<T> || SoleOwner<T>)
    return Form::optional;
  else if constexpr (Variant<T>)
    return Form::variant;
  else if constexpr (TupleOfValues<T> || (std::is_empty_v<T> && std::default_initializable<T>))
    return Form::tuple;
  else if constexpr (kIsArray<T> || std::is_bounded_array_v<T>)
    return Form::array;
  else if constexpr (StandardContainer<T>)
    return Form::container;
  else if constexpr (StandardAdaptor<T>)
    return Form::adaptor;
  else
    return Form::opaque;
}

/// Has `schema(enclosing)`, `encode(out, value)` and `decode(in)`. Every type has one, so that a job which takes no
/// checkpoints compiles with any state. Those that cannot be saved are refused by their schema, before either is
/// called.
template <class T, Form = form_of<T>()>
struct Coding {
  static Schema schema(Enclosing& /*enclosing*/) { return {.note = type_name(typeid(T))}; }
  static void encode(Encoder& /*out*/, const T& /*value*/) { Decoder::throw_malformed(); }
  static T decode(Decoder& /*in*/) { Decoder::throw_malformed(); }
};

template <class T>
using CodingOf = Coding<std::remove_cv_t<T>>;

template <class T>
[[gnu::always_inline]] inline void encode(Encoder& out, const T& value) {
  CodingOf<T>::encode(out, value);
}

template <class T>
[[gnu::always_inline]] inline std::remove_cv_t<T> decode(Decoder& in) {
  return CodingOf<T>::decode(in);
}

template <class T>
[[gnu::cold]] Schema schema_of() {
  Enclosing enclosing;
  return CodingOf<T>::schema(enclosing);
}

using PartSchema = Schema (*)(Enclosing&);

/// These two keep the work of making schemas out of users' programs.
Schema schema_of_parts(Schema::Kind kind, std::initializer_list<PartSchema> parts, Enclosing& enclosing);
Schema schema_of_record(const std::type_info& type, std::initializer_list<std::pair<const char*, PartSchema>> fields,
                        void (*write_default)(Encoder&), Enclosing& enclosing);

/// Also for a member that is const, or an array.
template <class T>
void decode_over(Decoder& in, T& target) {
  if constexpr (std::is_array_v<T>) {
    in.read_count();
    for (auto& element : target) decode_over(in, element);
  } else {
    auto value = decode<T>(in);
    std::destroy_at(&target);
    std::construct_at(const_cast<std::remove_cv_t<T>*>(&target), std::move(value));
  }
}

template <class T>
struct Coding<T, Form::hooked> {
  using Saved = std::remove_cvref_t<decltype(SavedAs<T>::save(std::declval<const T&>()))>;

  static Schema schema(Enclosing& enclosing) {
    return schema_of_record(typeid(T), {{"saved", CodingOf<Saved>::schema}}, nullptr, enclosing);
  }
  static void encode(Encoder& out, const T& value) { detail::encode<Saved>(out, SavedAs<T>::save(value)); }
  static T decode(Decoder& in) { return SavedAs<T>::restore(detail::decode<Saved>(in)); }
};

template <class T>
struct Coding<T, Form::number> {
  static Schema schema(Enclosing& /*enclosing*/) {
    using enum Schema::Kind;
    if constexpr (std::same_as<T, bool>)
      return {boolean, 1};
    else if constexpr (std::floating_point<T>)
      return {floating, sizeof(T)};
    else
      return {static_cast<T>(-1) < T{1} ? signed_integer : unsigned_integer, sizeof(T)};
  }
  static void encode(Encoder& out, T value) { out.write_plain(value); }
  static T decode(Decoder& in) { return in.read_plain<T>(); }
};

template <class T>
struct Coding<T, Form::enumeration> {
  using Number = std::underlying_type_t<T>;

  static Schema schema(Enclosing& enclosing) {
    Schema schema = schema_of_parts(Schema::Kind::enumeration, {Coding<Number>::schema}, enclosing);
    if constexpr (boost::describe::has_describe_enumerators<T>::value) {
      boost::mp11::mp_for_each<boost::describe::describe_enumerators<T>>([&](auto each) {
        schema.parts.push_back(
            {Schema::Kind::tuple, 0, std::to_string(+static_cast<Number>(each.value)), {}, each.name});
      });
    }
    return schema;
  }
  static void encode(Encoder& out, T value) { out.write_plain(value); }
  static T decode(Decoder& in) { return in.read_plain<T>(); }
};

template <class T>
struct Coding<T, Form::text> {
  using View = std::conditional_t<std::same_as<T, std::string>, const T&, std::string_view>;

  static Schema schema(Enclosing& /*enclosing*/) { return {Schema::Kind::text}; }
  [[gnu::always_inline]] static void encode(Encoder& out, const T& text) {
    out.write_count(text.size());
    if (text.size() > kShortChars) return out.write(text);
    out.write_part(ShortText::of(static_cast<View>(text)), text.size());  // Two stores, where memcpy() would be a call.
  }
  static T decode(Decoder& in) { return T(in.read(in.read_count())); }
};

template <class T>
struct Coding<T, Form::time> {
  using Count = T::rep;

  static Schema schema(Enclosing& enclosing) {
    Schema schema =
        schema_of_parts(TimePoint<T> ? Schema::Kind::time : Schema::Kind::duration, {Coding<Count>::schema}, enclosing);
    schema.note = std::to_string(T::period::num) + '/' + std::to_string(T::period::den);
    return schema;
  }
  static void encode(Encoder& out, T value) { detail::encode(out, (value - T()).count()); }
  static T decode(Decoder& in) { return T(decltype(T() - T())(detail::decode<Count>(in))); }
};

template <class T>
struct Coding<T, Form::optional> {
  using Value = std::remove_cvref_t<decltype(*std::declval<T&>())>;

  static Schema schema(Enclosing& enclosing) {
    return schema_of_parts(Schema::Kind::optional, {Coding<Value>::schema}, enclosing);
  }
  static void encode(Encoder& out, const T& value) {
    out.write_plain(static_cast<bool>(value));
    if (value) detail::encode(out, *value);
  }
  static T decode(Decoder& in) {
    if (in.read_count() == 0) return T();
    if constexpr (Optional<T>)
      return T(std::in_place, detail::decode<Value>(in));
    else
      return std::make_unique<Value>(detail::decode<Value>(in));
  }
};

template <class... Choices>
struct Coding<std::variant<Choices...>, Form::variant> {
  using T = std::variant<Choices...>;

  static Schema schema(Enclosing& enclosing) {
    return schema_of_parts(Schema::Kind::variant, {CodingOf<Choices>::schema...}, enclosing);
  }
  static void encode(Encoder& out, const T& value) {
    out.write_count(value.index());
    std::visit([&out](const auto& choice) { detail::encode(out, choice); }, value);
  }
  static T decode(Decoder& in) {
    const std::uint64_t chosen = in.read_count();
    if (chosen >= sizeof...(Choices)) Decoder::throw_malformed();
    return boost::mp11::mp_with_index<sizeof...(Choices)>(chosen, [&in](auto index) {
      return T(std::in_place_index<index>, detail::decode<std::variant_alternative_t<index, T>>(in));
    });
  }
};

/// A class with no members.
template <class T>
struct Coding<T, Form::tuple> {
  static Schema schema(Enclosing& /*enclosing*/) { return {Schema::Kind::tuple}; }
  static void encode(Encoder& /*out*/, const T& /*value*/) {}
  static T decode(Decoder& /*in*/) { return T(); }
};

template <template <class...> class Template, class... Parts>
  requires Tuple<Template<Parts...>> && (sizeof...(Parts) > 0)
struct Coding<Template<Parts...>, Form::tuple> {
  using T = Template<Parts...>;

  static Schema schema(Enclosing& enclosing) {
    return schema_of_parts(Schema::Kind::tuple, {CodingOf<Parts>::schema...}, enclosing);
  }
  static void encode(Encoder& out, const T& value) {
    std::apply([&out](const auto&... part) { (detail::encode(out, part), ...); }, value);
  }
  static T decode(Decoder& in) { return T{detail::decode<Parts>(in)...}; }
};

template <class T, class Fields = boost::describe::describe_members<T, boost::describe::mod_public>>
struct RecordCoding;

template <class T, template <class...> class List, class... Fields>
struct RecordCoding<T, List<Fields...>> {
  template <class Field>
  using TypeOf = std::remove_cvref_t<decltype(std::declval<T&>().*Field::pointer)>;

  static Schema schema(Enclosing& enclosing) {
    void (*write_default)(Encoder&) = nullptr;
    if constexpr (Record<T> && std::default_initializable<T>) write_default = [](Encoder& out) { encode(out, T()); };
    return schema_of_record(typeid(T), {{Fields::name, Coding<TypeOf<Fields>>::schema}...}, write_default, enclosing);
  }

  static void encode(Encoder& out, const T& record) { (detail::encode(out, record.*Fields::pointer), ...); }

  static T decode(Decoder& in) {
    if constexpr (std::default_initializable<T>) {
      T record = T();
      (decode_over(in, record.*Fields::pointer), ...);
      return record;
    } else {
      return assemble(std::tuple{Decoded<Fields>{detail::decode<TypeOf<Fields>>(in)}...});
    }
  }

 private:
  template <class Field>
  struct Decoded {
    TypeOf<Field> value;
  };

  /// The fields may be listed in any order, so braces cannot take them. An aggregate's members can be made one by one.
  static T assemble(std::tuple<Decoded<Fields>...> fields) {
    alignas(T) std::byte storage[sizeof(T)]{};
    T& parts = *std::launder(reinterpret_cast<T*>(storage));
    (std::construct_at(const_cast<TypeOf<Fields>*>(&(parts.*Fields::pointer)),
                       std::move(std::get<Decoded<Fields>>(fields).value)),
     ...);
    T record = std::move(parts);
    (std::destroy_at(&(parts.*Fields::pointer)), ...);  // NOLINT(bugprone-use-after-move): they are only destroyed
    return record;
  }
};

template <class T>
struct Coding<T, Form::record> : RecordCoding<T> {};

template <class Range>
void encode_elements(Encoder& out, const Range& range) {
  out.write_count(static_cast<std::uint64_t>(std::ranges::distance(range)));
  for (const std::ranges::range_value_t<Range>& element : range) encode(out, element);
}

template <class T>
struct Coding<T, Form::array> {
  using Element = std::remove_cvref_t<decltype(std::declval<T&>()[0])>;
  static constexpr std::size_t kSize = sizeof(T) / sizeof(Element);

  static Schema schema(Enclosing& enclosing) {
    Schema schema = schema_of_parts(Schema::Kind::list, {Coding<Element>::schema}, enclosing);
    schema.size = kSize;
    return schema;
  }
  static void encode(Encoder& out, const T& array) { encode_elements(out, array); }

  template <class Array = T>
  static Array decode(Decoder& in) {
    if constexpr (std::default_initializable<T>) {
      Array array = Array();
      in.read_count();
      for (Element& element : array) decode_over(in, element);
      return array;
    } else {
      in.read_count();
      return [&in]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
        return Array{(static_cast<void>(kIndex), detail::decode<Element>(in))...};
      }(std::make_index_sequence<kSize>());
    }
  }
};

template <class T>
struct Coding<T, Form::container> {
  using Element = T::value_type;

  static Schema schema(Enclosing& enclosing) {
    constexpr bool kUnique = requires(T& set) {
      typename T::key_type;
      typename T::insert_return_type;
    };
    return schema_of_parts(kUnique ? Schema::Kind::set : Schema::Kind::list, {CodingOf<Element>::schema}, enclosing);
  }
  static void encode(Encoder& out, const T& container) { encode_elements(out, container); }

  static T decode(Decoder& in) {
    T container;
    std::uint64_t left = in.read_count();
    if constexpr (requires { container.reserve(left); })
      container.reserve(std::min<std::uint64_t>(left, in.rest().size()));
    for (; left > 0; --left) {
      if constexpr (requires { typename T::mapped_type; }) {
        auto key = detail::decode<typename T::key_type>(in);
        container.emplace_hint(container.end(), std::move(key), detail::decode<typename T::mapped_type>(in));
      } else if constexpr (requires { typename T::key_type; }) {
        container.emplace_hint(container.end(), detail::decode<Element>(in));
      } else if constexpr (requires { container.before_begin(); }) {
        container.push_front(detail::decode<Element>(in));
      } else {
        container.push_back(detail::decode<Element>(in));
      }
    }
    if constexpr (requires { container.before_begin(); }) container.reverse();
    return container;
  }
};

/// A stack or a queue, which shows its container only to a class that derives from it.
template <class T>
struct Coding<T, Form::adaptor> {
  using Inner = T::container_type;

  struct Opened : T {
    static constexpr Inner T::* inner() { return &Opened::c; }
  };

  static Schema schema(Enclosing& enclosing) { return Coding<Inner>::schema(enclosing); }
  static void encode(Encoder& out, const T& queue) { detail::encode(out, queue.*Opened::inner()); }
  static T decode(Decoder& in) {
    T queue;
    for (std::uint64_t left = in.read_count(); left > 0; --left) queue.push(detail::decode<typename T::value_type>(in));
    return queue;
  }
};

/// Like `target = decode<T>(in)`, and it reuses the memory that the target's strings own.
template <class T>
[[gnu::always_inline]] inline void decode_reusing(Decoder& in, T& target) {
  if constexpr (std::is_const_v<T>) {
    decode_over(in, target);
  } else if constexpr (std::same_as<T, std::string>) {
    const std::string_view text = in.read(in.read_count());
    if (is_inline(target) && text.size() <= kShortChars) {
      new (&target) std::string(ViewedString{text});
    } else {
      target.assign(text);
    }
  } else if constexpr (form_of<T>() == Form::tuple && Tuple<T>) {
    std::apply([&in](auto&... part) { (decode_reusing(in, part), ...); }, target);
  } else if constexpr (form_of<T>() == Form::record && Record<T> && PlainStruct<T>) {
    for_each_field<T>([&](auto index) { decode_reusing(in, field<index>(target)); });
  } else {
    decode_over(in, target);
  }
}

template <class T>
std::string to_bytes(const T& value) {
  Encoder out;
  encode(out, value);
  return out.take();
}

template <class T>
T from_bytes(std::string_view bytes) {
  Decoder in(bytes);
  return decode<T>(in);
}

}  // namespace detail

}  // namespace millrace
