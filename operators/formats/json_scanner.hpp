#pragma once

#include <millrace/operators/formats/json_tokens.hpp>
#include <millrace/operators/formats/json_tree.hpp>

namespace millrace::detail {

enum class Scanned : std::uint8_t {
  every_field,
  some_fields,  ///< An optional field is absent, and has been left as it was.
  unsure,       ///< The text is malformed or unusual, and the full parser must decide.
};

/// The quick way to read JSON: it fills a record in one pass. Values that the record lacks are checked, but not built.
/// Those of a rare kind go to `tree`, one at a time.
///
/// It leaves `tokens` after the record. May throw MalformedRecord, with no field's name.
Scanned scan_json(JsonTokens& tokens, const Shape& shape, void* record, TimeParser& times, JsonTree& tree);

}  // namespace millrace::detail
