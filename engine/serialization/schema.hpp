#pragma once

#include <millrace/engine/base/record.hpp>
#include <millrace/engine/serialization/encoding.hpp>

#include <optional>
#include <typeinfo>
#include <vector>

namespace millrace::detail {

/// How a type is encoded, as data. It is stored beside the values, so that they are never misread after a change.
struct Schema {
  /// The numbers are part of the stored format.
  enum class Kind : std::uint8_t {
    opaque = 0,  ///< Cannot be saved. The note names the type.
    boolean = 1,
    signed_integer = 2,
    unsigned_integer = 3,
    floating = 4,
    text = 5,
    time = 6,  ///< Its part is the count, and its note the unit.
    duration = 7,
    enumeration = 8,  ///< Its first part is the number. The others have a `name`, and a value as their note.
    optional = 9,
    list = 10,
    set = 11,
    variant = 12,
    tuple = 13,
    record = 14,
    enclosing = 15,  ///< The record that lies `size` records further out, in a type that contains itself.
  };

  bool operator==(const Schema& other) const;

  Kind kind = Kind::opaque;
  std::uint32_t size = 0;  ///< Of a number, in bytes. Of a list, its length if that is fixed.
  std::string note{};
  std::vector<Schema> parts{};
  std::string name{};                         ///< As a field of a record.
  void (*write_default)(Encoder&) = nullptr;  ///< Of a record: what its fields hold when none is given.

  MILLRACE_SAVED_FIELDS(Schema, kind, size, note, parts, name)
};

/// The records that a schema is being made for, outermost first.
using Enclosing = std::vector<const std::type_info*>;
using SchemaOf = Schema (*)();

std::string type_name(const std::type_info& type);

/// The name of a type within it that cannot be encoded, if there is one.
std::optional<std::string> opaque_part(const Schema& schema);

/// Throws Error, with the way out, if it has such a part.
void require_savable(const Schema& schema);

/// Such as `list of (text, int64)`.
std::string describe(const Schema& schema);

/// A schema within another, which can follow references to enclosing records. Its parents must outlive it.
class SchemaCursor {
 public:
  explicit SchemaCursor(const Schema& schema) : schema_(&schema) {}

  const Schema& operator*() const { return *schema_; }
  const Schema* operator->() const { return schema_; }
  SchemaCursor part(std::size_t index) const;

  /// Takes one value off `in`, and returns its bytes.
  std::string_view take(Decoder& in) const;

  /// Takes one value off `in`, and appends it as print() might show it.
  void show(Decoder& in, std::string& out) const;

  /// Takes an integer off `in`.
  __int128_t read_integer(Decoder& in) const;

 private:
  void show_parts(Decoder& in, std::string& out) const;

  const Schema* schema_;
  const SchemaCursor* record_ = nullptr;  // The nearest that encloses it.
};

}  // namespace millrace::detail
