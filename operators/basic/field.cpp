#include <millrace/operators/basic/field.hpp>

#include <fmt/format.h>

namespace millrace::detail {

void throw_unknown_field(std::string_view record, std::string_view name, const std::vector<std::string_view>& known) {
  throw Error("{} has no field {}. Choose one of: {}.", record, excerpt(name), fmt::join(known, ", "));
}

}  // namespace millrace::detail
