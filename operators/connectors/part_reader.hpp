#pragma once

#include <millrace/operators/connectors/part_text.hpp>
#include <millrace/operators/connectors/text_block.hpp>

#include <atomic>

namespace millrace::detail {

/// Where a PartReader is, between two blocks.
struct PartPosition {
  std::uint64_t line = 1;
  std::uint64_t bytes = 0;  ///< Read from the part, after unpacking.
  std::uint64_t hash = 0;   ///< Of those.
  std::uint64_t sample_bytes = 0;
  bool old_mac_line_ends = false;
  std::string carried{};
  std::optional<std::string> inherited_sample{};  ///< If the part's own first text does not give its layout.

  MILLRACE_SAVED_FIELDS(PartPosition, line, bytes, hash, sample_bytes, old_mac_line_ends, carried, inherited_sample)
};

/// Cuts one file or connection into blocks that end where a record ends.
///
/// Threads: one at a time, apart from may_claim().
class PartReader {
 public:
  /// How the bytes that resume() finds compare with those that had been read.
  enum class Match : std::uint8_t { same, shorter, different };

  /// A part that `is_live` may be slow to give more bytes, so its header is looked for in whatever has arrived. For any
  /// other, a full sample is read first.
  PartReader(const TextRules& rules, Part part, bool is_live, bool keeps_hash);

  /// Reads about `bytes` bytes, fewer if no more are there yet, and more if one record needs it. Returns false if there
  /// is no whole record for now, or ever. The block is valid only if it returns true.
  bool fill(TextBlock& block, std::size_t bytes, const ReadBytes& read_bytes);
  bool has_ended() const { return has_ended_; }

  /// The start of a record whose end has not been read, or all that has been read while the header is not found.
  const std::string& carried() const { return carried_; }

  /// Has the next fill() stop waiting for a header. Returns whether any lines were waiting for one.
  bool stop_waiting();
  bool stops_waiting() const { return stops_waiting_; }

  /// For the next file of a log, before it is read. If that file has no header, it takes its layout from `sample`, the
  /// start of an earlier file. Its text comes after `line`, which the file before left unfinished.
  void follow_on(const std::string& sample, std::string line);
  std::string take_carried() { return std::exchange(carried_, {}); }
  bool has_header() const { return has_header_; }

  /// Whether a subtask may read the next `bytes` bytes straight from the file, and then hand them to cut_claimed().
  bool may_claim(std::size_t bytes) const;

  /// Makes a block of whole records from the part's next `size` bytes, which the caller has read into the block's
  /// buffer at `begin`, and which hold `newlines` newlines.
  void cut_claimed(TextBlock& block, std::size_t begin, std::size_t size, std::uint64_t newlines);

  const std::shared_ptr<Part>& part() const { return part_; }
  PartPosition position() const;

  /// Reads the part again from its start, up to where it was. It goes on from there unless the result is `different`.
  Match resume(const PartPosition& position, const ReadBytes& read_bytes);

 private:
  bool may_have_whole_record(std::span<char> all, std::size_t fresh, bool part_ended);
  bool skip_header(std::string_view& text, bool complete);
  void give(TextBlock& block, std::string_view text, std::size_t length);
  void check_record_size(std::size_t bytes) const;

  const TextRules& rules_;
  std::shared_ptr<Part> part_;
  std::optional<Part> earlier_;  // See follow_on().
  PartText text_;
  bool is_live_;
  bool has_ended_ = false;
  bool stops_waiting_ = false;
  bool old_mac_line_ends_ = false;
  bool has_header_ = false;
  bool has_inherited_sample_ = false;
  std::uint64_t sample_bytes_ = 0;
  std::uint64_t line_ = 1;
  std::string carried_;
  std::uint64_t carried_newlines_ = 0;
  std::atomic<std::size_t> carried_bytes_ = 0;
};

}  // namespace millrace::detail
