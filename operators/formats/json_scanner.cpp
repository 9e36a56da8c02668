#include <millrace/operators/formats/json_scanner.hpp>

#include <millrace/operators/formats/values.hpp>

#include <absl/strings/numbers.h>

#include <cmath>

namespace millrace::detail {
namespace {

using Kind = Shape::Kind;

[[noreturn, gnu::noinline]] void throw_not_json() { throw MalformedRecord("the text is not JSON"); }

void expect(bool is_as_expected) {
  if (!is_as_expected) [[unlikely]]
    throw_not_json();
}

[[noreturn]] void throw_mistyped(std::string_view json, std::string_view expected) {
  throw MalformedRecord("expected {}, but found {}", expected, json.size() > 60 ? excerpt(json) : std::string(json));
}

[[noreturn, gnu::noinline]] void throw_twice(std::string_view name) {
  throw MalformedRecord("field \"{}\" appears twice", name);
}

/// Quicker than memcmp for a name, which has the same length each time, so that every branch is predicted.
bool same_bytes(std::string_view left, std::string_view right) {
  const std::size_t size = left.size();
  if (size != right.size()) return false;
  const auto same = [=]<std::size_t kWidth>(std::size_t at) {
    return std::memcmp(left.data() + at, right.data() + at, kWidth) == 0;
  };
  if (size > 16 || size < 2) return left == right;
  if (size >= 8) return same.operator()<8>(0) && same.operator()<8>(size - 8);
  return size >= 4 ? same.operator()<4>(0) && same.operator()<4>(size - 4)
                   : same.operator()<2>(0) && same.operator()<2>(size - 2);
}

/// The index of the field with exactly that name, or `fields.size()`.
std::size_t find_field(std::span<const Shape::Field> fields, std::string_view name) {
  std::size_t index = 0;
  while (index < fields.size() && !same_bytes(name, fields[index].name)) ++index;
  return index;
}

/// Hashes a name to one bit of 64. Names that are equal by same_name() get the same bit.
std::uint64_t likeness(std::string_view name) {
  name = trimmed(name);
  return std::uint64_t{1} << (name.empty() ? 0 : (name.size() * 5 + static_cast<std::size_t>(name.front() & 31)) % 64);
}

bool may_be_absent(const Shape& shape) { return shape.kind == Kind::optional || shape.is_container(); }

template <class Step>
[[gnu::noinline]] void prepend_step(std::string& path, Step step) {
  path.insert(0, step());
}

std::optional<double> floating_from(std::string_view text) {
  double number = 0;
  if (!absl::SimpleAtod({text.data(), text.size()}, &number)) return std::nullopt;
  if (std::isinf(number) && text.back() <= '9') throw MalformedRecord("{} does not fit in a double", excerpt(text));
  return number;
}

}  // namespace

/// `step()` names the child, and is called only if it is wrong.
template <class Step>
void JsonScanner::child(JsonTokens& tokens, const Shape& shape, void* target, Step step) {
  try {
    value(tokens, shape, target);
  } catch (const MalformedRecord&) {
    prepend_step(path_, step);
    throw;
  }
}

inline void JsonScanner::value(JsonTokens& tokens, const Shape& declared, void* target) {
  const Shape* shape = &declared;
  tokens.peek();
  for (; shape->kind == Kind::optional; shape = shape->element()) {
    if (tokens.word("null")) return shape->clear(target);
    target = shape->add(target, {});
  }
  const JsonTokens start = tokens;
  if (usual_scalar(tokens, *shape, target)) return;
  JsonTokens rest = start;
  if ((shape->kind == Kind::record && *rest.at() == '{') || (shape->kind == Kind::list && *rest.at() == '[')) {
    nested(rest, *shape, target);
  } else {
    other_value(rest, *shape, target);
  }
  tokens = rest;
}

/// Returns false, having stored nothing, unless the value is of the field's own type and plainly spelt.
inline bool JsonScanner::usual_scalar(JsonTokens& tokens, const Shape& shape, void* target) {
  std::string_view text;
  if (tokens.plain_string(text)) {
    if (shape.kind == Kind::text) {
      store_text(shape, target, text);
    } else if (shape.kind == Kind::time) {
      store_time(shape, target, times_.parse(text));
    } else if (shape.kind == Kind::enumeration) {
      store_enumerator(shape, target, text);
    } else {
      return false;
    }
    return true;
  }
  if (shape.kind == Kind::boolean) return (*static_cast<bool*>(target) = tokens.word("true")) || tokens.word("false");
  if (!tokens.plain_number(text) || (*tokens.at() | 0x20) == 'e') return false;
  if (double real = 0; shape.kind == Kind::floating && read_decimal(text, '.', real)) {
    store_floating(shape, target, real);
    return true;
  }
  std::int64_t integer = 0;
  if ((shape.kind != Kind::integer && shape.kind != Kind::time) || !read_integer(text, integer)) return false;
  if (shape.kind == Kind::time) {
    store_time(shape, target, times_.from_number(integer));
  } else {
    store_integer(shape, target, integer);
  }
  return true;
}

[[gnu::noinline]] std::string_view JsonScanner::unescaped(std::string_view spelt) {
  const std::optional<PaddedText> text = unescape_json(spelt, buffer_);
  return text ? std::string_view(*text) : spelt;
}

/// A member's name, and the colon after it. One that cannot be unescaped stays as it is spelt.
inline std::string_view JsonScanner::name(JsonTokens& tokens) {
  std::string_view text;
  if (!tokens.plain_string(text)) [[unlikely]] {
    expect(tokens.spelt_string(text));
    text = unescaped(text);
  }
  expect(tokens.punctuation(':'));
  return text;
}

inline void JsonScanner::field(JsonTokens& tokens, const Shape::Field& field, void* record) {
  child(tokens, *field.shape, field.in(record), [known = &field] { return '.' + std::string(known->name); });
}

inline void JsonScanner::record(JsonTokens& tokens, const Shape& shape, void* record) {
  const JsonTokens object = tokens;
  const std::span<const Shape::Field> fields = shape.fields;
  std::uint64_t unseen = (std::uint64_t{1} << fields.size()) - 1;
  std::uint64_t unknown_names = 0;
  tokens.punctuation('{');
  if (tokens.peek() != '}') {
    do {
      const std::string_view member = name(tokens);
      // Fields mostly come in the record's order.
      auto index = static_cast<std::size_t>(std::countr_zero(unseen));
      if (unseen == 0 || !same_bytes(member, fields[index].name)) index = find_field(fields, member);
      if (index == fields.size()) {
        unknown_names |= likeness(member);
        expect(tokens.skip_value(depth_));
        continue;
      }
      if ((unseen >> index & 1) == 0) throw_twice(member);
      field(tokens, fields[index], record);
      unseen ^= std::uint64_t{1} << index;
    } while (tokens.punctuation(','));
  }
  expect(tokens.punctuation('}'));
  for (; unseen != 0; unseen &= unseen - 1) {
    const Shape::Field& wanted = fields[static_cast<std::size_t>(std::countr_zero(unseen))];
    if (may_be_absent(*wanted.shape) && (unknown_names & likeness(wanted.name)) == 0) {
      has_absent_fields_ = true;
    } else {
      find_unseen_field(object, shape, wanted, record);
    }
  }
}

/// Goes through an object again, for a field that it lacks under its exact name. Feeds with one-letter names use `t`
/// and `T` for different things, so such a name has no other spelling.
[[gnu::noinline]] void JsonScanner::find_unseen_field(JsonTokens object, const Shape& shape, const Shape::Field& wanted,
                                                      void* record) {
  bool is_found = false;
  std::string hint;
  for (object.punctuation('{'); !object.punctuation('}'); object.punctuation(',')) {
    const std::string_view member = name(object);
    const bool is_respelt = same_name(member, wanted.name) && find_field(shape.fields, member) == shape.fields.size();
    if (is_respelt && wanted.name.size() > 1) {
      if (std::exchange(is_found, true)) throw_twice(wanted.name);
      field(object, wanted, record);
    } else {
      if (is_respelt) hint = fmt::format(" (\"{}\" is another, as one-letter names match exactly)", member);
      object.skip_value();
    }
  }
  if (is_found) return;
  if (!may_be_absent(*wanted.shape)) throw MalformedRecord("missing field \"{}\"{}", wanted.name, hint);
  has_absent_fields_ = true;
}

inline void JsonScanner::list(JsonTokens& tokens, const Shape& shape, void* list) {
  shape.clear(list);
  tokens.punctuation('[');
  if (tokens.punctuation(']')) return;
  std::size_t index = 0;
  do {
    child(tokens, *shape.element(), shape.add(list, {}), [at = index++] { return fmt::format("[{}]", at); });
  } while (tokens.punctuation(','));
  expect(tokens.punctuation(']'));
}

/// A record or a list. Each level of nesting works on its own copy of the tokens, which can then stay in registers.
[[gnu::flatten, gnu::noinline]] void JsonScanner::nested(JsonTokens& outer, const Shape& shape, void* target) {
  if (++depth_ == kJsonDepthLimit) throw_json_too_deep();
  JsonTokens tokens = outer;
  if (shape.kind == Kind::record) {
    record(tokens, shape, target);
  } else {
    list(tokens, shape, target);
  }
  outer = tokens;
  --depth_;
}

void JsonScanner::tuple(JsonTokens& tokens, const Shape& shape, void* tuple) {
  std::size_t count = 0;
  tokens.punctuation('[');
  if (tokens.peek() != ']') {
    do {
      if (const std::size_t at = count++; at < shape.fields.size()) {
        child(tokens, *shape.fields[at].shape, shape.fields[at].in(tuple), [at] { return fmt::format("[{}]", at); });
      } else {
        expect(tokens.skip_value(depth_));
      }
    } while (tokens.punctuation(','));
  }
  expect(tokens.punctuation(']'));
  if (count != shape.fields.size())
    throw MalformedRecord("expected an array of {} values, but found {}", shape.fields.size(), count);
}

void JsonScanner::map(JsonTokens& tokens, const Shape& shape, void* map) {
  shape.clear(map);
  tokens.punctuation('{');
  if (tokens.punctuation('}')) return;
  do {
    std::string_view spelt;
    expect(tokens.spelt_string(spelt) && tokens.punctuation(':'));
    const std::optional<PaddedText> key = unescape_json(spelt, buffer_);
    if (!key) throw MalformedRecord("key {} has half of a surrogate pair", excerpt(spelt));
    void* const element = shape.add(map, *key);
    if (element == nullptr) throw MalformedRecord("key {} appears twice", excerpt(*key));
    child(tokens, *shape.element(), element, [spelt] { return fmt::format("[{}]", excerpt(spelt)); });
  } while (tokens.punctuation(','));
  expect(tokens.punctuation('}'));
}

[[gnu::noinline]] void JsonScanner::other_value(JsonTokens& tokens, const Shape& shape, void* target) {
  const char* const begin = tokens.at();
  if ((shape.kind == Kind::tuple && *begin == '[') || (shape.kind == Kind::map && *begin == '{')) {
    if (++depth_ == kJsonDepthLimit) throw_json_too_deep();
    if (shape.kind == Kind::tuple) {
      tuple(tokens, shape, target);
    } else {
      map(tokens, shape, target);
    }
    --depth_;
    return;
  }
  expect(tokens.skip_value(depth_));
  const std::string_view json(begin, tokens.at());
  if (shape.kind == Kind::raw_json) {
    static_cast<RawJson*>(target)->assign(json);
  } else if (shape.is_container() && json == "null") {
    shape.clear(target);
  } else {
    any_scalar(json, shape, target);
  }
}

/// It makes no difference whether a number or a boolean stands in quotes.
void JsonScanner::any_scalar(std::string_view json, const Shape& shape, void* target) {
  const bool is_string = json.front() == '"';
  const auto text = [&](std::string_view expected) -> std::string_view {
    if (json == "null" || json.front() == '[' || json.front() == '{') throw_mistyped(json, expected);
    if (!is_string) return json;
    if (const auto plain = unescape_json(json.substr(1, json.size() - 2), buffer_)) return *plain;
    throw MalformedRecord("{} has half of a surrogate pair, which UTF-8 cannot hold", excerpt(json));
  };
  const auto parsed = [&](auto parse, std::string_view expected) {
    if (const auto result = parse(text(expected))) return *result;
    throw_mistyped(json, expected);
  };
  const auto boolean_from = [](std::string_view word) {
    return word == "true" || word == "false" ? std::optional(word == "true") : std::nullopt;
  };
  switch (shape.kind) {
    case Kind::text:
      return store_text(shape, target, text("a string"));
    case Kind::bytes:
      static_cast<Bytes*>(target)->assign(decode_bytes(text("a string")));
      return;
    case Kind::boolean:
      *static_cast<bool*>(target) = parsed(boolean_from, "true or false");
      return;
    case Kind::integer:
      return store_integer(shape, target, parsed(integer_from, "an integer"));
    case Kind::floating:
      return store_floating(shape, target, parsed(floating_from, "a number"));
    case Kind::time:
      return store_time(shape, target, times_.parse(text("a time")));
    case Kind::enumeration:
      return is_string ? store_enumerator(shape, target, text("an enumerator's name"))
                       : store_integer(shape, target, parsed(integer_from, "an enumerator's name"));
    default:
      throw_mistyped(json, shape.kind == Kind::list || shape.kind == Kind::tuple ? "an array" : "an object");
  }
}

bool JsonScanner::scan(JsonTokens& tokens, const Shape& shape, void* target) {
  depth_ = 0;
  has_absent_fields_ = false;
  try {
    if (shape.kind == Kind::record && tokens.peek() == '{') {
      nested(tokens, shape, target);
    } else {
      value(tokens, shape, target);
    }
  } catch (const MalformedRecord& error) {
    const std::string path = std::exchange(path_, {});
    if (path.empty()) throw;
    throw_at(fmt::format("field \"{}\"", path.substr(path.starts_with('.') ? 1 : 0)), error);
  }
  expect(tokens.at_end());
  return !has_absent_fields_;
}

}  // namespace millrace::detail
