#include <millrace/operators/formats/json_scanner.hpp>

#include <millrace/operators/formats/values.hpp>

namespace millrace::detail {
namespace {

using Kind = Shape::Kind;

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

/// One bit of 64. Names that same_name() takes for one have the same.
std::uint64_t likeness(std::string_view name) {
  name = trimmed(name);
  return std::uint64_t{1} << (name.empty() ? 0 : (name.size() * 5 + static_cast<std::size_t>(name.front() & 31)) % 64);
}

/// Each call that reads returns false unless the text goes on as expected.
class JsonScanner {
 public:
  JsonScanner(TimeParser& times, JsonTree& tree) : times_(times), tree_(tree) {}

  /// Each level of nesting works on its own copy of the tokens, which can then stay in registers.
  [[gnu::flatten, gnu::noinline]] bool nested(JsonTokens& outer, const Shape& shape, void* target) {
    constexpr int kDeepest = 64;
    JsonTokens tokens = outer;
    const bool is_read = ++depth_ <= kDeepest &&
                         (shape.kind == Kind::record ? record(tokens, shape, target) : list(tokens, shape, target));
    --depth_;
    outer = tokens;
    return is_read;
  }

  bool has_absent_fields() const { return has_absent_fields_; }

 private:
  bool record(JsonTokens& tokens, const Shape& shape, void* record) {
    if (!tokens.punctuation('{')) return false;
    const std::span<const Shape::Field> fields = shape.fields;
    std::uint64_t unseen = (std::uint64_t{1} << fields.size()) - 1;
    std::uint64_t unknown_names = 0;
    do {
      std::string_view name;
      if (!tokens.plain_string(name) || !tokens.punctuation(':')) return false;
      // Fields mostly come in the record's order.
      auto index = static_cast<std::size_t>(std::countr_zero(unseen));
      if (unseen == 0 || !same_bytes(name, fields[index].name)) {
        for (index = 0; index < fields.size() && !same_bytes(name, fields[index].name);) ++index;
      }
      if (index == fields.size()) {
        unknown_names |= likeness(name);
        if (!tokens.skip_value()) return false;
        continue;
      }
      if ((unseen >> index & 1) == 0 || !value(tokens, *fields[index].shape, fields[index].in(record))) return false;
      unseen ^= std::uint64_t{1} << index;
    } while (tokens.punctuation(','));
    return tokens.punctuation('}') && (unseen == 0 || are_absent(fields, unseen, unknown_names));
  }

  /// Whether those fields may be absent, and are surely not there in another letter case.
  bool are_absent(std::span<const Shape::Field> fields, std::uint64_t unseen, std::uint64_t unknown_names) {
    for (; unseen != 0; unseen &= unseen - 1) {
      const Shape::Field& field = fields[static_cast<std::size_t>(std::countr_zero(unseen))];
      if (field.shape->kind != Kind::optional || (unknown_names & likeness(field.name)) != 0) return false;
    }
    has_absent_fields_ = true;
    return true;
  }

  bool list(JsonTokens& tokens, const Shape& shape, void* list) {
    if (!tokens.punctuation('[')) return false;
    shape.clear(list);
    if (tokens.punctuation(']')) return true;
    do {
      if (!value(tokens, *shape.element(), shape.add(list, {}))) return false;
    } while (tokens.punctuation(','));
    return tokens.punctuation(']');
  }

  bool value(JsonTokens& tokens, const Shape& declared, void* target) {
    const Shape* shape = &declared;
    tokens.peek();
    for (; shape->kind == Kind::optional; shape = shape->element()) {
      if (tokens.word("null")) return shape->clear(target), true;
      target = shape->add(target, {});
    }
    const JsonTokens start = tokens;
    if (scalar(tokens, *shape, target)) return true;
    JsonTokens rest = start;
    const bool is_nested = shape->kind == Kind::record || shape->kind == Kind::list;
    const bool is_read = is_nested ? nested(rest, *shape, target) : by_tree(rest, *shape, target);
    tokens = rest;
    return is_read;
  }

  bool scalar(JsonTokens& tokens, const Shape& shape, void* target) {
    std::string_view text;
    if (tokens.plain_string(text)) return store_string(shape, target, text);
    if (shape.kind == Kind::boolean) return (*static_cast<bool*>(target) = tokens.word("true")) || tokens.word("false");
    // To the full parser, -0 is the integer 0.
    return tokens.plain_number(text) && (*tokens.at() | 0x20) != 'e' && text != "-0" &&
           store_number(shape, target, text);
  }

  bool store_string(const Shape& shape, void* target, std::string_view text) const {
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

  bool store_number(const Shape& shape, void* target, std::string_view text) const {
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

  [[gnu::noinline]] bool by_tree(JsonTokens& tokens, const Shape& shape, void* target) {
    const char* const begin = tokens.at();
    if (!tokens.skip_value()) return false;
    tree_.read({begin, tokens.at()}, shape, target);
    has_absent_fields_ = has_absent_fields_ || shape.kind == Kind::tuple;  // It may hold a record.
    return true;
  }

  TimeParser& times_;
  JsonTree& tree_;
  int depth_ = 0;
  bool has_absent_fields_ = false;
};

}  // namespace

Scanned scan_json(JsonTokens& tokens, const Shape& shape, void* record, TimeParser& times, JsonTree& tree) {
  JsonScanner scanner(times, tree);
  if (!scanner.nested(tokens, shape, record)) return Scanned::unsure;
  return scanner.has_absent_fields() ? Scanned::some_fields : Scanned::every_field;
}

}  // namespace millrace::detail
