#include <millrace/operators/formats/json_tree.hpp>

#include <millrace/engine/core/error.hpp>
#include <millrace/engine/vectors/kernels.hpp>
#include <millrace/operators/formats/values.hpp>

#include <simdjson.h>

#include <bitset>
#include <cmath>

namespace millrace::detail {
namespace {

using Element = simdjson::dom::element;
using Kind = Shape::Kind;

constexpr std::size_t kDeepestNesting = 256;
constexpr std::size_t kMostFields = 64;  // More than MILLRACE_RECORD takes.

/// What is wrong with a value, and the way to it, which is filled in as the exception rises.
struct BadValue {
  std::string problem;
  std::string path{};
};

[[noreturn]] void mistyped(Element value, std::string_view expected) {
  std::string found = simdjson::minify(value);
  if (found.size() > 60) found = excerpt(found);
  throw MalformedRecord("expected {}, but found {}", expected, found);
}

template <class T>
T as(Element value, std::string_view expected) {
  T result{};
  if (value.get(result) != simdjson::SUCCESS) mistyped(value, expected);
  return result;
}

__int128_t as_integer(Element value, std::string_view expected) {
  if (std::int64_t number = 0; value.get(number) == simdjson::SUCCESS) return number;
  if (std::uint64_t number = 0; value.get(number) == simdjson::SUCCESS) return number;
  // Some writers give every number a decimal point. Up to 2^53 that loses nothing.
  const auto number = as<double>(value, expected);
  if (std::trunc(number) != number || std::abs(number) >= 0x1p53) mistyped(value, expected);
  return static_cast<std::int64_t>(number);
}

double as_floating(Element value) {
  if (std::string_view name; value.get(name) == simdjson::SUCCESS) {
    if (name == "NaN") return NAN;
    if (name == "Infinity") return HUGE_VAL;
    if (name == "-Infinity") return -HUGE_VAL;
  }
  return as<double>(value, "a number");
}

/// Copies a parsed document into a record.
class TreeReader {
 public:
  explicit TreeReader(TimeParser& times) : times_(times) {}

  void read_value(Element value, const Shape& shape, void* target) {
    switch (shape.kind) {
      case Kind::text:
        return store_text(shape, target, as<std::string_view>(value, "a string"));  // simdjson pads its strings.
      case Kind::bytes:
        static_cast<Bytes*>(target)->assign(decode_bytes(as<std::string_view>(value, "a string")));
        return;
      case Kind::boolean:
        *static_cast<bool*>(target) = as<bool>(value, "true or false");
        return;
      case Kind::integer:
        return store_integer(shape, target, as_integer(value, "an integer"));
      case Kind::floating:
        return store_floating(shape, target, as_floating(value));
      case Kind::time:
        return store_time(shape, target, as_time(value));
      case Kind::enumeration:
        return value.is_string() ? store_enumerator(shape, target, as<std::string_view>(value, "a name"))
                                 : store_integer(shape, target, as_integer(value, "an enumerator's name"));
      case Kind::optional:
        return value.is_null() ? shape.clear(target) : read_value(value, *shape.element(), shape.add(target, {}));
      case Kind::list:
        return read_list(as<simdjson::dom::array>(value, "an array"), shape, target);
      case Kind::tuple:
        return read_tuple(as<simdjson::dom::array>(value, "an array"), shape, target);
      case Kind::map:
        return read_map(as<simdjson::dom::object>(value, "an object"), shape, target);
      case Kind::record:
        return read_record(as<simdjson::dom::object>(value, "an object"), shape, target);
    }
  }

 private:
  Moment as_time(Element value) {
    if (std::string_view text; value.get(text) == simdjson::SUCCESS) return times_.parse(text);
    const __int128_t count = as_integer(value, "a time");
    if (count > INT64_MAX) mistyped(value, "a time");
    return times_.from_number(static_cast<std::int64_t>(count));
  }

  /// `step()` names the part, and is called only if it is bad.
  template <class Step>
  void read_part(Element value, const Shape& shape, void* target, Step step) {
    try {
      read_value(value, shape, target);
    } catch (const MalformedRecord& error) {
      throw BadValue{error.what(), step()};  // NOLINT(*-exception-baseclass)
    } catch (BadValue& bad) {
      bad.path.insert(0, step());
      throw;
    }
  }

  void read_field(Element value, const Shape::Field& field, void* record) {
    read_part(value, *field.shape, field.in(record), [&] { return fmt::format(".{}", field.name); });
  }

  /// For a field that the object lacks under its exact name.
  void read_respelt_field(simdjson::dom::object object, const Shape& shape, const Shape::Field& field, void* record) {
    bool found = false;
    for (const auto [name, value] : object) {
      if (!same_name(name, field.name) || find_field(shape.fields, name) < shape.fields.size()) continue;
      if (std::exchange(found, true)) throw MalformedRecord("field \"{}\" appears twice", field.name);
      read_field(value, field, record);
    }
    if (!found && field.shape->kind != Kind::optional) throw MalformedRecord("missing field \"{}\"", field.name);
  }

  void read_record(simdjson::dom::object object, const Shape& shape, void* record) {
    std::bitset<kMostFields> seen;
    std::size_t found = 0;
    for (const auto [name, value] : object) {
      const std::size_t index = find_field(shape.fields, name);
      if (index == shape.fields.size()) continue;
      if (seen[index]) throw MalformedRecord("field \"{}\" appears twice", name);
      seen[index] = true;
      ++found;
      read_field(value, shape.fields[index], record);
    }
    for (std::size_t index = 0; found < shape.fields.size() && index < shape.fields.size(); ++index) {
      if (!seen[index]) read_respelt_field(object, shape, shape.fields[index], record);
    }
  }

  void read_tuple(simdjson::dom::array array, const Shape& shape, void* tuple) {
    if (array.size() != shape.fields.size()) {
      throw MalformedRecord("expected an array of {} values, but found {}", shape.fields.size(), array.size());
    }
    std::size_t index = 0;
    for (const Element value : array) {
      const Shape::Field& field = shape.fields[index];
      read_part(value, *field.shape, field.in(tuple), [index] { return fmt::format("[{}]", index); });
      ++index;
    }
  }

  void read_list(simdjson::dom::array array, const Shape& shape, void* list) {
    shape.clear(list);
    std::size_t index = 0;
    for (const Element value : array) {
      read_part(value, *shape.element(), shape.add(list, {}), [index] { return fmt::format("[{}]", index); });
      ++index;
    }
  }

  void read_map(simdjson::dom::object object, const Shape& shape, void* map) {
    shape.clear(map);
    for (const simdjson::dom::key_value_pair entry : object) {
      void* const element = shape.add(map, entry.key);
      if (element == nullptr) throw MalformedRecord("key {} appears twice", excerpt(entry.key));
      read_part(entry.value, *shape.element(), element, [&] { return fmt::format("[{}]", excerpt(entry.key)); });
    }
  }

  TimeParser& times_;
};

}  // namespace

/// The DOM parser, unlike On Demand, checks what it skips, and chooses its vector instructions at run time.
struct JsonTree::Parser : simdjson::dom::parser {};

JsonTree::JsonTree(TimeParser& times) : times_(times), parser_(std::make_unique<Parser>()) {
  if (parser_->allocate(0, kDeepestNesting) != simdjson::SUCCESS) throw std::bad_alloc();
}

JsonTree::~JsonTree() = default;

void JsonTree::read(std::string_view text, const Shape& shape, void* target) {
  static_assert(simdjson::SIMDJSON_PADDING <= kVectorSlack);
  Element root;
  const simdjson::error_code error = parser_->parse(text.data(), text.size(), false).get(root);
  if (error == simdjson::DEPTH_ERROR) throw MalformedRecord("the JSON nests {} deep or more", kDeepestNesting);
  if (error != simdjson::SUCCESS) {
    const std::string_view reason = simdjson::error_message(error);
    throw MalformedRecord("{} is not one whole JSON value on a line of its own ({})", excerpt(text),
                          reason.substr(0, reason.find_last_not_of('.') + 1));
  }
  try {
    TreeReader(times_).read_value(root, shape, target);
  } catch (const BadValue& bad) {
    throw MalformedRecord("field \"{}\": {}", std::string_view(bad.path).substr(bad.path.starts_with('.') ? 1 : 0),
                          bad.problem);
  }
}

}  // namespace millrace::detail
