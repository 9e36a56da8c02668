#include <millrace/engine/serialization/schema.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/text.hpp>

#include <boost/core/demangle.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace millrace::detail {

bool Schema::operator==(const Schema& other) const {
  return kind == other.kind && size == other.size && note == other.note && name == other.name && parts == other.parts;
}

std::string type_name(const std::type_info& type) { return boost::core::demangle(type.name()); }

std::optional<std::string> opaque_part(const Schema& schema) {
  if (schema.kind == Schema::Kind::opaque) return schema.note;
  for (const Schema& part : schema.parts) {
    if (std::optional<std::string> found = opaque_part(part)) return found;
  }
  return std::nullopt;
}

void require_savable(const Schema& schema) {
  if (const std::optional<std::string> part = opaque_part(schema)) {
    throw Error(
        "its state holds a {}, which cannot be saved. Add MILLRACE_RECORD to that type, or specialise "
        "millrace::SavedAs for it.",
        *part);
  }
}

std::string describe(const Schema& schema) {
  using enum Schema::Kind;
  std::vector<std::string> parts;
  parts.reserve(schema.parts.size());
  for (const Schema& part : schema.parts) parts.push_back((part.name.empty() ? "" : part.name + ": ") + describe(part));
  switch (schema.kind) {
    case opaque:
      return schema.note;
    case boolean:
      return "bool";
    case signed_integer:
      return fmt::format("int{}", 8 * schema.size);
    case unsigned_integer:
      return fmt::format("uint{}", 8 * schema.size);
    case floating:
      return fmt::format("float{}", 8 * schema.size);
    case text:
      return "text";
    case time:
      return fmt::format("time in units of {} s", schema.note);
    case duration:
      return fmt::format("duration in units of {} s", schema.note);
    case enumeration:
      return "enum";
    case optional:
      return "optional " + parts.at(0);
    case list:
      return schema.size > 0 ? fmt::format("array of {} {}", schema.size, parts.at(0)) : "list of " + parts.at(0);
    case set:
      return "set of " + parts.at(0);
    case variant:
      return fmt::format("({})", fmt::join(parts, " | "));
    case tuple:
      return fmt::format("({})", fmt::join(parts, ", "));
    case record:
      return fmt::format("{{{}}}", fmt::join(parts, ", "));
    case enclosing:
      break;
  }
  return "itself";
}

SchemaCursor SchemaCursor::part(std::size_t index) const {
  if (index >= schema_->parts.size()) Decoder::throw_malformed();
  SchemaCursor part(schema_->parts[index]);
  part.record_ = schema_->kind == Schema::Kind::record ? this : record_;
  if (part->kind != Schema::Kind::enclosing) return part;
  const SchemaCursor* target = part.record_;
  for (std::uint32_t level = 1; level < part->size && target != nullptr; ++level) target = target->record_;
  if (target == nullptr) Decoder::throw_malformed();
  return *target;
}

std::string_view SchemaCursor::take(Decoder& in) const {
  using enum Schema::Kind;
  const std::string_view before = in.rest();
  switch (schema_->kind) {
    case text:
      in.read(in.read_count());
      break;
    case time:
    case duration:
    case enumeration:
      part(0).take(in);
      break;
    case optional:
    case list:
    case set:
      for (std::uint64_t left = in.read_count(); left > 0; --left) part(0).take(in);
      break;
    case variant:
      part(in.read_count()).take(in);
      break;
    case tuple:
    case record:
      for (std::size_t index = 0; index < schema_->parts.size(); ++index) part(index).take(in);
      break;
    default:
      in.read(schema_->size);
  }
  return before.substr(0, before.size() - in.rest().size());
}

__int128_t SchemaCursor::read_integer(Decoder& in) const {
  const std::string_view bytes = in.read(std::clamp<std::size_t>(schema_->size, 1, sizeof(__int128_t)));
  const bool negative = schema_->kind == Schema::Kind::signed_integer && static_cast<signed char>(bytes.back()) < 0;
  __int128_t value = negative ? -1 : 0;
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

void SchemaCursor::show(Decoder& in, std::string& out) const {
  using enum Schema::Kind;
  const Schema::Kind kind = schema_->kind;
  if (kind == boolean) return append_text(out, in.read_plain<std::uint8_t>() != 0);
  if (kind == signed_integer || kind == unsigned_integer) return void(out += fmt::to_string(read_integer(in)));
  if (kind == floating && schema_->size == sizeof(float)) return append_text(out, in.read_plain<float>());
  if (kind == floating && schema_->size == sizeof(double)) return append_text(out, in.read_plain<double>());
  if (kind == floating) return void(out += excerpt(take(in)));
  if (kind == text) return void(out += excerpt(in.read(in.read_count())));
  if (kind == time || kind == duration || kind == enumeration) return part(0).show(in, out);
  if (kind == variant) return part(in.read_count()).show(in, out);
  if (kind == optional) return in.read_count() > 0 ? part(0).show(in, out) : void(out += "null");
  show_parts(in, out);
}

void SchemaCursor::show_parts(Decoder& in, std::string& out) const {
  const bool repeats = schema_->kind == Schema::Kind::list || schema_->kind == Schema::Kind::set;
  const std::uint64_t count = repeats ? in.read_count() : schema_->parts.size();
  out += repeats ? '[' : '{';
  for (std::uint64_t at = 0; at < count; ++at) {
    const std::size_t index = repeats ? 0 : at;
    const SchemaCursor each = part(index);
    if (at > 0) out += ", ";
    if (const std::string& name = schema_->parts[index].name; !name.empty()) out += name + '=';
    each.show(in, out);
  }
  out += repeats ? ']' : '}';
}

}  // namespace millrace::detail
