#pragma once

// Storing a parsed value in a field that is known only by its shape. Each throws MalformedRecord if it does not fit.

#include <millrace/operators/formats/shape.hpp>
#include <millrace/operators/formats/time_parser.hpp>

namespace millrace::detail {

void store_integer(const Shape& shape, void* field, __int128_t value);
void store_floating(const Shape& shape, void* field, double value);
void store_time(const Shape& shape, void* field, Moment moment);
void store_enumerator(const Shape& shape, void* field, std::string_view name);

/// Whether two names are the same but for letter case and the spaces around them.
bool same_name(std::string_view left, std::string_view right);

std::string_view trimmed(std::string_view text);

}  // namespace millrace::detail
