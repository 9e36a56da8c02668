#pragma once

#include <millrace/engine/io/file_system.hpp>
#include <millrace/operators/connectors/text_block.hpp>

#include <map>

namespace millrace::detail {

// How a block of text goes to a subtask in another process. A block of a plain file is sent as its offset and size, and
// any other block as its bytes.

/// The sending end. Threads: one subtask.
class BlockLender {
 public:
  void lend(const TextBlock& block, std::size_t borrower, Encoder& out);

 private:
  std::map<std::size_t, std::shared_ptr<const Part>> told_;  // The part that each borrower knows.
};

/// The receiving end. Threads: one subtask.
class BlockBorrower {
 public:
  void borrow(Decoder& in, const TextRules& rules, TextBlock& block);

 private:
  void read_in_place(std::uint64_t size, std::uint64_t check, TextBlock& block);

  std::unique_ptr<File> file_;
};

}  // namespace millrace::detail
