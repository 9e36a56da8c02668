#include <millrace/engine/serialization/codec.hpp>

namespace millrace::detail {

Schema schema_of_parts(Schema::Kind kind, std::initializer_list<PartSchema> parts, Enclosing& enclosing) {
  Schema schema{kind};
  for (const PartSchema part : parts) schema.parts.push_back(part(enclosing));
  return schema;
}

Schema schema_of_record(const std::type_info& type, std::initializer_list<std::pair<const char*, PartSchema>> fields,
                        void (*write_default)(Encoder&), Enclosing& enclosing) {
  const auto same = std::ranges::find_if(enclosing, [&type](const std::type_info* outer) { return *outer == type; });
  if (same != enclosing.end()) return {Schema::Kind::enclosing, static_cast<std::uint32_t>(enclosing.end() - same)};
  Schema schema{.kind = Schema::Kind::record, .write_default = write_default};
  enclosing.push_back(&type);
  for (const auto& [name, part] : fields) schema.parts.emplace_back(part(enclosing)).name = name;
  enclosing.pop_back();
  return schema;
}

}  // namespace millrace::detail
