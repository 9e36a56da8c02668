#pragma once

// Choosing a field of a record: by position, by member or by name.

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/key.hpp>
#include <millrace/engine/base/text.hpp>

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace millrace::detail {

template <std::size_t kIndex>
struct FieldAt {
  static constexpr std::size_t kPosition = kIndex;

  template <class T>
  auto& operator()(T& record) const {
    return field<kIndex>(record);
  }
};

template <class Pointer>
struct MemberField {
  template <class T>
  auto& operator()(T& record) const {
    return record.*pointer;
  }

  Pointer pointer;
};

/// The record as its own only field.
struct WholeRecord {
  template <class T>
  T& operator()(T& record) const {
    return record;  // NOLINT(bugprone-return-const-ref-from-parameter): a field lives as long as its record
  }
};

template <class Selector>
inline constexpr bool kSelectsOneField = kIsInstance<Selector, MemberField>;
template <std::size_t kIndex>
inline constexpr bool kSelectsOneField<FieldAt<kIndex>> = true;

template <class Selector, class T>
using Selected = std::remove_cvref_t<std::invoke_result_t<Selector&, const T&>>;

template <class T, std::size_t kIndex>
constexpr bool check_position() {
  constexpr bool kExists = [] {
    if constexpr (HasFields<T>) return kIndex < field_count<T>();
    return false;
  }();
  static_assert(kExists,
                "The record has no field at that position, which counts from 0 in a tuple, a pair or a plain struct.");
  return kExists;
}

template <class T>
constexpr bool check_named_fields() {
  static_assert(Record<T>, "Choosing a field by name needs MILLRACE_RECORD(Type, fields...) after the struct.");
  return Record<T>;
}

[[noreturn]] void throw_unknown_field(std::string_view record, std::string_view name,
                                      const std::vector<std::string_view>& known);

/// Returns `use(field)` for the field of that name. `use` is compiled once for each type of field.
template <class Result, Record T, class Use>
Result with_field(std::string_view name, Use use) {
  std::optional<Result> result;
  std::vector<std::string_view> known;
  for_each_field<T>([&](auto index) {
    using Field = Member<T, index>;
    if (name == known.emplace_back(Field::name))
      result.emplace(use(MemberField<std::remove_const_t<decltype(Field::pointer)>>{Field::pointer}));
  });
  if (!result) throw_unknown_field(millrace_record_name(static_cast<const T*>(nullptr)), name, known);
  return *std::move(result);
}

/// A key of several parts. Those that are fields are compared and hashed in place.
template <class... Selectors>
struct CompositeKey {
  template <class T>
  auto operator()(const T& record) {
    return std::apply([&](auto&... select) { return std::tuple<decltype(select(record))...>(select(record)...); },
                      selectors);
  }

  std::tuple<Selectors...> selectors;
};

/// Calls a user's function, or a member function, for a key or a rank.
template <class F>
struct Computed {
  template <class T>
  decltype(auto) operator()(const T& record) {
    return std::invoke(function, record);
  }

  F function;
};

/// A key whose field is named at run time, so that its type cannot be the field's. It is the field's text.
template <Record T>
class NamedKey {
 public:
  explicit NamedKey(std::string_view name)
      : name_(name), read_(with_field<Reader, T>(name, [name](auto select) -> Reader {
          using Field = Selected<decltype(select), T>;
          if constexpr (is_key<Field>() && (Text<Field> || !(HasFields<Field> || Container<Field> || Optional<Field> ||
                                                             HasStableHash<Field>))) {
            return [select](const T& record, std::string& buffer) -> std::string_view {
              if constexpr (Text<Field>) {
                return select(record);
              } else {
                buffer.clear();
                append_text(buffer, select(record));
                return buffer;
              }
            };
          } else {
            throw Error("key_by(\"{}\"): a key chosen by name must be an integer, an enum, a string or a time.", name);
          }
        })) {}

  std::string_view operator()(const T& record) { return read_(record, buffer_); }
  const std::string& name() const { return name_; }

 private:
  using Reader = std::function<std::string_view(const T&, std::string&)>;

  std::string name_;
  Reader read_;
  std::string buffer_;
};

/// Names the fields that a selector chooses, so that a checkpoint can tell if they change. Empty for a function.
template <class T, class Selector>
std::string fields_chosen_by([[maybe_unused]] const Selector& selector) {
  std::string name;
  if constexpr (kIsInstance<Selector, NamedKey>) {
    name = selector.name();
  } else if constexpr (kIsInstance<Selector, CompositeKey>) {
    std::apply(
        [&name](const auto&... part) { ((name += (name.empty() ? "" : ", ") + fields_chosen_by<T>(part)), ...); },
        selector.selectors);
  } else if constexpr (requires { Selector::kPosition; }) {
    if constexpr (Record<T>) return Member<T, Selector::kPosition>::name;
    name = "field " + std::to_string(Selector::kPosition);
  } else if constexpr (Record<T> && kIsInstance<Selector, MemberField>) {
    for_each_field<T>([&](auto index) {
      if constexpr (requires { Member<T, index>::pointer == selector.pointer; }) {
        if (Member<T, index>::pointer == selector.pointer) name = Member<T, index>::name;
      }
    });
  }
  return name;
}

/// The selector for a member pointer, a field's name or a function of the record.
template <class T, class Choice>
auto selector_for(Choice choice) {
  if constexpr (std::is_member_object_pointer_v<Choice>) {
    return MemberField<Choice>{choice};
  } else if constexpr (Text<Choice>) {
    return NamedKey<T>(choice);
  } else {
    return Computed<Choice>{std::move(choice)};
  }
}

}  // namespace millrace::detail
