#include <millrace/operators/formats/csv/columns.hpp>

namespace millrace::detail {
namespace {

void add_columns(const Shape& shape, const std::string& name, bool optional, std::vector<Column>& columns) {
  if (shape.kind == Shape::Kind::optional) return add_columns(*shape.element(), name, true, columns);
  if (!is_nested(shape)) return columns.push_back({name, &shape, optional});
  for (std::size_t index = 0; const Shape::Field& field : shape.fields) {
    add_columns(*field.shape, column_name(name, field.name, index++), optional, columns);
  }
}

}  // namespace

std::string column_name(const std::string& outer, std::string_view field, std::size_t index) {
  const std::string own = field.empty() ? fmt::format("f{}", index) : std::string(field);
  return outer.empty() ? own : fmt::format("{}.{}", outer, own);
}

bool is_nested(const Shape& shape) {
  if (shape.kind == Shape::Kind::optional) return is_nested(*shape.element());
  return shape.kind == Shape::Kind::record || shape.kind == Shape::Kind::tuple;
}

std::vector<Column> columns_of(const Shape& record) {
  std::vector<Column> columns;
  add_columns(record, "", false, columns);
  return columns;
}

}  // namespace millrace::detail
