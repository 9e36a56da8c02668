#pragma once

#include <millrace/engine/serialization/schema.hpp>

namespace millrace::detail {

/// Why values of the `stored` schema cannot be read as `wanted`, or nothing if they can. A record's fields go by name,
/// and may be added or reordered. Numbers may be widened, a variant may gain choices, and anything may become optional.
std::optional<std::string> obstacle(const Schema& stored, const Schema& wanted);

/// Encodes `count` values afresh, as `wanted`. There must be no obstacle.
std::string convert(std::string_view values, std::uint64_t count, const Schema& stored, const Schema& wanted);

}  // namespace millrace::detail
