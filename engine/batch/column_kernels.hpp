#pragma once

// Loops over a batch's columns, with vector instructions where the processor has them.

#include <millrace/engine/batch/batch.hpp>

namespace millrace::detail {

/// Writes the row and the hash of each hash in [least, greatest], and returns how many there are. Both outputs need
/// room for kColumnSlack more than that.
Row select_hashes(std::span<const KeyHash> hashes, KeyHash least, KeyHash greatest, Row* rows_out, KeyHash* hashes_out);

/// The first row of [begin, end) whose time is above `limit`, or `end`.
Row first_above(const Millis* times, Row begin, Row end, Millis limit);

}  // namespace millrace::detail
