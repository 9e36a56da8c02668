#pragma once

#include <millrace/operators/formats/padded_text.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace millrace::detail {

/// Like text.rfind(), which goes a byte at a time.
std::size_t find_last(std::string_view text, char wanted);

/// Cuts texts into lines. Threads: one at a time.
class LineSplitter {
 public:
  /// Each line, without its line end. They last until the next call.
  std::span<const std::string_view> split(PaddedText text, bool skips_blank_lines);

 private:
  Marks newlines_;
  std::vector<std::string_view> lines_;
};

/// Where the records of one file or connection end. In this base class, every record ends with the same character.
///
/// Threads: all of a source's subtasks read it at once.
class Layout {
 public:
  explicit Layout(char record_end = '\n') : record_end_(record_end) {}
  virtual ~Layout() = default;

  /// The place of the character that ends the last whole record, or npos. `text` begins at a record's start.
  virtual std::size_t end_of_last(std::string_view text) const { return find_last(text, record_end_); }

  /// Whether a log's next file, which starts with `line`, has no header of its own and goes on under this one's.
  virtual bool goes_on_with(std::string_view /*line*/) const { return false; }

 private:
  char record_end_;
};

/// What comes before the first record.
struct Header {
  std::shared_ptr<const Layout> layout;
  std::size_t length = 0;
};

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// A HeaderReader is given at least this many bytes of a finite input, or else the whole file.
inline constexpr std::size_t kSampleBytes = 64 << 10;

/// Finds the header in the start of a file, which is the whole file if `complete`. Returns nothing if it needs to see
/// more.
using HeaderReader = std::function<std::optional<Header>(std::string_view start, bool complete)>;

}  // namespace millrace::detail
