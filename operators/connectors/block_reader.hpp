#pragma once

#include <millrace/engine/core/record.hpp>
#include <millrace/engine/core/running_hash.hpp>
#include <millrace/operators/connectors/bytes.hpp>
#include <millrace/operators/connectors/sequencer.hpp>
#include <millrace/operators/formats/layout.hpp>
#include <millrace/operators/formats/padded_text.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

namespace millrace::detail {

/// One file or connection of an input.
struct Part {
  std::string name;
  std::shared_ptr<const Layout> layout;
  std::int64_t number = 0;
  bool is_last = false;
  bool old_mac_line_ends = false;
  std::uint64_t sample_bytes = 0;  ///< How much of it had been seen when its layout was settled.
  std::string sample{};            ///< That text, if the format has a header.
  bool sample_is_whole = false;
  bool is_plain_file = false;

  MILLRACE_SAVED_FIELDS(Part, name, number, is_last, sample, sample_is_whole, is_plain_file)
};

/// Whole records, as bytes: one turn of a text source. Each subtask has one, and refills it.
struct TextBlock {
  /// Bytes that are the block's, and have yet to be read.
  struct Claim {
    FileRange range;
    std::uint64_t step;
  };

  std::optional<Claim> claim;
  std::string buffer;
  PaddedText text;
  std::shared_ptr<const Part> part;
  std::uint64_t first_line = 1;
  std::uint64_t offset = 0;  ///< Of the text, in its part.
};

/// Where a BlockReader is, between two blocks.
struct ReadPosition {
  std::string file{};  ///< The name of the part that is open, if one is.
  std::uint64_t line = 1;
  std::uint64_t bytes = 0;  ///< Read from that part, after unpacking.
  std::uint64_t hash = 0;   ///< Of those.
  std::uint64_t sample_bytes = 0;
  bool old_mac_line_ends = false;
  std::int64_t parts = 0;
  std::string carried{};
  std::string input{};  ///< See ByteInput::position().

  MILLRACE_SAVED_FIELDS(ReadPosition, file, line, bytes, hash, sample_bytes, old_mac_line_ends, parts, carried, input)
};

/// Cuts an input into blocks that end where a record ends.
///
/// Threads: a source's subtasks share it, one at a time but for load(). It does as little as it can, and leaves parsing
/// to them.
class BlockReader {
 public:
  BlockReader(std::unique_ptr<ByteInput> input, HeaderReader read_header, std::size_t max_record_bytes);

  ByteInput& input() { return *input_; }
  std::size_t max_record_bytes() const { return max_record_bytes_; }

  /// Reads about `bytes` bytes, fewer if no more are there yet, and more if one record needs it. Returns false at the
  /// end of the input, or when the stop token is signalled.
  /// In the middle of a plain file it only claims the bytes.
  bool next(TextBlock& block, std::size_t bytes, RuntimeContext& context);
  bool has_ended() const { return ended_; }

  /// Must follow next() without delay, as later blocks wait for it. It reads what has been claimed, in parallel with
  /// other subtasks. Then, in the order of the claims, each takes the start of its first record from the block before.
  void load(TextBlock& block, RuntimeContext& context);

  /// Works out a part's layout from its first bytes, and returns where its records start. Nothing if it needs more.
  std::optional<std::size_t> read_header(Part& part, std::string_view text, bool complete) const;

  /// Starts afresh. Call it before any other.
  void prepare();

  /// Call it before reading, to be able to give a position().
  void keep_position() { keeps_position_ = true; }
  bool keeps_position() const { return keeps_position_; }
  ReadPosition position(RuntimeContext& context);

  /// Reads the open part again, up to where it was. Throws Error if it has changed.
  void resume(const ReadPosition& position, RuntimeContext& context);

 private:
  bool claim(TextBlock& block, std::size_t bytes);
  bool begin_part(RuntimeContext& context);
  std::size_t read(std::span<char> buffer, RuntimeContext& context);
  bool fill(TextBlock& block, std::size_t bytes, RuntimeContext& context);
  bool cut(TextBlock& block, std::string_view text, bool part_ended, RuntimeContext& context);
  void give(TextBlock& block, std::string_view text, std::size_t length);
  bool may_have_whole_line(std::span<char> all, std::size_t fresh, bool part_ended);
  bool skip_header(std::string_view& text, bool complete);
  void check_record_size(std::size_t bytes) const;

  std::unique_ptr<ByteInput> input_;
  HeaderReader read_header_;
  std::size_t max_record_bytes_;
  std::shared_ptr<Part> part_;
  std::string carried_;  // The start of a record whose end has not been read.
  std::uint64_t line_ = 1;
  std::int64_t parts_ = 0;
  bool ended_ = false;
  bool keeps_position_ = false;
  std::uint64_t bytes_ = 0;  // Of the open part.
  std::optional<RunningHash> hash_;

  // While there are claims, the one whose step it is owns carried_, line_, bytes_ and hash_.
  Sequencer sequencer_;
  std::atomic<std::size_t> carried_bytes_ = 0;
};

inline std::uint64_t count_newlines(std::string_view text) { return kernels().count_byte(text, '\n'); }

[[noreturn]] void throw_record_too_large(const std::string& part, std::uint64_t line, std::size_t limit);

}  // namespace millrace::detail
