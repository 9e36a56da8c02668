#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

namespace millrace::detail {

/// Where the records of one file or connection end. This one has a record on each line.
///
/// Threads: all of a source's subtasks read it at once.
class Layout {
 public:
  virtual ~Layout() = default;

  /// The place of the newline that ends the first record, or npos. `text` holds only whole records.
  virtual std::size_t end_of_first(std::string_view text) const { return text.find('\n'); }

  /// The place of the newline that ends the last whole record, or npos. `text` begins at a record's start.
  virtual std::size_t end_of_last(std::string_view text) const { return text.rfind('\n'); }

  /// Whether a record holds nothing, so that a format which skips blank lines skips it.
  virtual bool is_blank(std::string_view record) const {
    return record.find_first_not_of(" \t\r") == std::string_view::npos;
  }
};

/// What comes before the first record.
struct Header {
  std::shared_ptr<const Layout> layout;
  std::size_t length = 0;
};

/// Of a finite input, a header reader is shown at least this much.
inline constexpr std::size_t kSampleBytes = 64 << 10;

/// Given the start of a file, which is all of it if `complete`. Returns nothing if it needs to see more.
using HeaderReader = std::function<std::optional<Header>(std::string_view start, bool complete)>;

}  // namespace millrace::detail
