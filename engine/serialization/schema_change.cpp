#include <millrace/engine/serialization/schema_change.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace millrace::detail {
namespace {

using Kind = Schema::Kind;

bool is_integer(Kind kind) { return kind == Kind::signed_integer || kind == Kind::unsigned_integer; }

/// Whether every stored number keeps its value.
bool widens(const Schema& stored, const Schema& wanted) {
  if (stored.kind == Kind::floating)
    return wanted.kind == Kind::floating && stored.size == sizeof(float) && wanted.size == sizeof(double);
  if (!is_integer(stored.kind) || wanted.size <= stored.size) return false;
  return wanted.kind == stored.kind || wanted.kind == Kind::signed_integer ||
         (wanted.kind == Kind::floating && wanted.size == sizeof(double));
}

/// Whether a value has become an optional, or the first alternative of a variant.
bool encloses(const Schema& stored, const Schema& wanted) {
  return (wanted.kind == Kind::optional || wanted.kind == Kind::variant) && stored.kind != wanted.kind;
}

std::size_t index_of(const std::vector<Schema>& fields, const std::string& name) {
  return static_cast<std::size_t>(std::ranges::find(fields, name, &Schema::name) - fields.begin());
}

std::optional<std::string> obstacle_in(const std::string& field, const Schema& stored, const Schema& wanted) {
  if (widens(stored, wanted)) return std::nullopt;
  if (encloses(stored, wanted)) return obstacle_in(field, stored, wanted.parts[0]);
  const bool named = stored.kind == Kind::record || stored.kind == Kind::enumeration;
  const bool parts_fit = named || stored.parts.size() == wanted.parts.size() ||
                         (stored.kind == Kind::variant && stored.parts.size() < wanted.parts.size());
  if (stored.kind != wanted.kind || stored.size != wanted.size || stored.note != wanted.note || !parts_fit)
    return fmt::format("{} was {}, and is now {}", field, describe(stored), describe(wanted));
  for (std::size_t index = 0; index < stored.parts.size(); ++index) {
    const Schema& part = stored.parts[index];
    const std::size_t match = named ? index_of(wanted.parts, part.name) : index;
    const char* const what = stored.kind == Kind::record ? "field" : "enumerator";
    const std::string label = part.name.empty() ? field : fmt::format("{} \"{}\"", what, part.name);
    if (match == wanted.parts.size()) return label + " has been removed";
    if (auto found = obstacle_in(label, part, wanted.parts[match])) return found;
  }
  return std::nullopt;
}

void write_zero(const SchemaCursor& wanted, Encoder& out) {
  const Kind kind = wanted->kind;
  if (wanted->write_default != nullptr) return wanted->write_default(out);
  if (kind == Kind::text || kind == Kind::optional || kind == Kind::list || kind == Kind::set) {
    out.write_count(wanted->size);
    for (std::uint32_t left = wanted->size; left > 0; --left) write_zero(wanted.part(0), out);
  } else if (kind == Kind::tuple || kind == Kind::record) {
    for (std::size_t index = 0; index < wanted->parts.size(); ++index) write_zero(wanted.part(index), out);
  } else if (wanted->parts.empty()) {
    out.write(std::string(wanted->size, '\0'));
  } else {
    if (kind == Kind::variant) out.write_count(0);
    write_zero(wanted.part(0), out);
  }
}

void convert_value(Decoder& in, const SchemaCursor& stored, const SchemaCursor& wanted, Encoder& out);

std::vector<std::string_view> take_fields(Decoder& in, const SchemaCursor& record) {
  std::vector<std::string_view> fields(record->parts.size());
  for (std::size_t index = 0; index < fields.size(); ++index) fields[index] = record.part(index).take(in);
  return fields;
}

void convert_record(Decoder& in, const SchemaCursor& stored, const SchemaCursor& wanted, Encoder& out) {
  const std::vector<std::string_view> fields = take_fields(in, stored);
  Encoder zero;
  std::vector<std::string_view> defaults;
  if (wanted->parts.size() > fields.size()) {
    write_zero(wanted, zero);
    Decoder whole(zero.bytes());
    defaults = take_fields(whole, wanted);
  }
  for (std::size_t index = 0; index < wanted->parts.size(); ++index) {
    const std::size_t match = index_of(stored->parts, wanted->parts[index].name);
    if (match == fields.size()) {
      out.write(defaults[index]);
    } else {
      Decoder field(fields[match]);
      convert_value(field, stored.part(match), wanted.part(index), out);
    }
  }
}

void convert_number(Decoder& in, const SchemaCursor& stored, const SchemaCursor& wanted, Encoder& out) {
  if (stored->kind == Kind::floating) return out.write_plain(double{in.read_plain<float>()});
  const __int128_t value = stored.read_integer(in);
  if (wanted->kind == Kind::floating) return out.write_plain(static_cast<double>(value));
  out.write(&value, wanted->size);
}

void convert_value(Decoder& in, const SchemaCursor& stored, const SchemaCursor& wanted, Encoder& out) {
  const auto convert_part = [&](std::size_t index) { convert_value(in, stored.part(index), wanted.part(index), out); };
  const auto copy_count = [&] {
    const std::uint64_t count = in.read_count();
    out.write_count(count);
    return count;
  };
  if (encloses(*stored, *wanted)) {
    out.write_count(wanted->kind == Kind::optional ? 1 : 0);
    return convert_value(in, stored, wanted.part(0), out);
  }
  switch (stored->kind) {
    case Kind::record:
      return convert_record(in, stored, wanted, out);
    case Kind::variant:
      return convert_part(copy_count());
    case Kind::time:
    case Kind::duration:
    case Kind::enumeration:
      return convert_part(0);
    case Kind::optional:
    case Kind::list:
    case Kind::set:
      for (std::uint64_t left = copy_count(); left > 0; --left) convert_part(0);
      return;
    case Kind::tuple:
      for (std::size_t index = 0; index < stored->parts.size(); ++index) convert_part(index);
      return;
    default:
      return stored->size == wanted->size ? out.write(stored.take(in)) : convert_number(in, stored, wanted, out);
  }
}

}  // namespace

std::optional<std::string> obstacle(const Schema& stored, const Schema& wanted) {
  return obstacle_in("its state", stored, wanted);
}

std::string convert(std::string_view values, std::uint64_t count, const Schema& stored, const Schema& wanted) {
  Encoder out;
  for (Decoder in(values); count > 0; --count) convert_value(in, SchemaCursor(stored), SchemaCursor(wanted), out);
  return out.take();
}

}  // namespace millrace::detail
