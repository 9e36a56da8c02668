#pragma once

#include <millrace/operators/formats/shape.hpp>
#include <millrace/operators/formats/time_parser.hpp>

#include <string_view>

namespace millrace::detail {

/// A short cut for the commonest JSON record: one object of numbers, booleans, nulls and ASCII strings with no escapes.
/// It fills the record in one pass and builds no tree.
///
/// Returns false on anything else, right or wrong, and leaves the verdict to the full parser. May throw
/// MalformedRecord.
bool read_flat_json(std::string_view text, const Shape& shape, void* record, TimeParser& times);

}  // namespace millrace::detail
