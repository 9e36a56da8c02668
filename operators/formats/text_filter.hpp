#pragma once

#include <string>
#include <string_view>

namespace millrace::detail {

/// In a format whose records are not lines, a filter puts this after each. It is ASCII's record separator.
inline constexpr char kFrameEnd = '\x1E';

/// Rewrites the text of one file or connection, before it is cut into records. Its output does not depend on how the
/// text is divided among the calls. Each throws Error, without the file's name, if the text cannot be read.
class TextFilter {
 public:
  virtual ~TextFilter() = default;

  virtual void append(std::string_view text, std::string& out) = 0;

  /// The text has ended.
  virtual void finish(std::string& out) = 0;
};

}  // namespace millrace::detail
