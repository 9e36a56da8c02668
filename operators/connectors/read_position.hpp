#pragma once

#include <millrace/operators/connectors/part_reader.hpp>

namespace millrace::detail {

/// Where a reader of a ByteInput is, between two blocks. It holds a PartPosition field by field, as checkpoints do.
struct ReadPosition {
  PartPosition in_part() const { return {line, bytes, hash, sample_bytes, old_mac_line_ends, carried}; }

  std::string file{};  ///< The name of the part that is open, if one is.
  std::uint64_t line = 1;
  std::uint64_t bytes = 0;
  std::uint64_t hash = 0;
  std::uint64_t sample_bytes = 0;
  bool old_mac_line_ends = false;
  std::int64_t parts = 0;
  std::string carried{};
  std::string input{};  ///< See ByteInput::position().

  MILLRACE_SAVED_FIELDS(ReadPosition, file, line, bytes, hash, sample_bytes, old_mac_line_ends, parts, carried, input)
};

}  // namespace millrace::detail
