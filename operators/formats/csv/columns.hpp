#pragma once

#include <millrace/operators/formats/shape.hpp>

#include <string>
#include <vector>

namespace millrace::detail {

/// One column that a record type has. A nested record gives a column for each of its fields, named as in `place.city`.
struct Column {
  std::string name;    ///< For a tuple, `f0`, `f1` and so on.
  const Shape* shape;  ///< With any optional taken off.
  bool optional;       ///< Whether it, or a record around it, may be absent.
};

/// The name of a field's column, within the record whose own column would be `outer`.
std::string column_name(const std::string& outer, std::string_view field, std::size_t index);

std::vector<Column> columns_of(const Shape& record);

/// Whether values of this shape, optional or not, spread over several columns.
bool is_nested(const Shape& shape);

}  // namespace millrace::detail
