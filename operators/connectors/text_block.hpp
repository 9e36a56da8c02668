#pragma once

#include <millrace/operators/connectors/text_rules.hpp>
#include <millrace/operators/formats/padded_text.hpp>

namespace millrace::detail {

/// Whole records, as text: one turn of a text source. Each subtask has one, and refills it.
struct TextBlock {
  /// A range of a file that is reserved for this block, and that BlockReader::load() has yet to read.
  struct Claim {
    FileRange range;
    std::uint64_t step;
  };

  std::optional<Claim> claim;
  std::string buffer;
  PaddedText text;
  std::shared_ptr<const Part> part;
  std::uint64_t first_line = 1;
  std::uint64_t offset = 0;  ///< Of the text, if its part is a plain file.
};

inline std::uint64_t count_newlines(std::string_view text) { return kernels().count_byte(text, '\n'); }

}  // namespace millrace::detail
