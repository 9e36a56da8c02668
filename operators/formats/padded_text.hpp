#pragma once

#include <millrace/engine/vectors/kernels.hpp>

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace millrace::detail {

/// A text that is followed by kVectorSlack newlines. A parser may read a vector or a word at any place in it, and stops
/// at its end with no check of its own.
class PaddedText : public std::string_view {
 public:
  /// The longest text, chosen so that positions fit in 32 bits.
  static constexpr std::size_t kMostBytes = 0xFFFF'0000;

  PaddedText() = default;

  /// Pads the text where it lies in `buffer`, whose later bytes are lost.
  PaddedText(std::string& buffer, std::size_t begin, std::size_t size)
      : std::string_view(pad(buffer, begin + size) + begin, size) {}

  static PaddedText copy_of(std::string_view text, std::string& buffer) {
    if (buffer.size() < text.size()) buffer.resize(text.size());
    text.copy(buffer.data(), text.size());
    return {buffer, 0, text.size()};
  }

 private:
  static const char* pad(std::string& buffer, std::size_t end) {
    if (buffer.size() < end + kVectorSlack) buffer.resize(end + kVectorSlack);
    std::memset(&buffer[end], '\n', kVectorSlack);
    return buffer.data();
  }
};

/// The positions of some bytes in a text, such as its quotes and line ends. Threads: one at a time.
class Marks {
 public:
  using Position = std::uint32_t;

  /// Returns the position of each `wanted` byte. The last position is the text's size, where the first newline of any
  /// padding is. They last until the next call, and the caller may change them, and the place before the first. A text
  /// of under kVectorSlack bytes must be padded. Throws MalformedRecord if the text is too long.
  std::span<Position> find(std::string_view text, ByteSet wanted);

  /// Whether a slice of the text given to find() is UTF-8. The first call checks the whole text, and slices are checked
  /// singly only if that fails.
  bool is_utf8(std::string_view slice) { return is_all_utf8_ || check_utf8(slice); }

  /// Whether the whole text is already known to be UTF-8.
  bool is_all_utf8() const { return is_all_utf8_; }

 private:
  bool check_utf8(std::string_view slice);

  std::unique_ptr<Position[]> positions_;
  std::size_t capacity_ = 0;
  std::string_view unchecked_;
  bool is_all_utf8_ = true;
};

}  // namespace millrace::detail
