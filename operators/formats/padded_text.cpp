#include <millrace/operators/formats/padded_text.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/utf8.hpp>

#include <utility>

namespace millrace::detail {

std::span<Marks::Position> Marks::find(std::string_view text, ByteSet wanted) {
  if (text.size() > PaddedText::kMostBytes) throw MalformedRecord("the text is over 4 GB long");
  if (const std::size_t most = text.size() + kVectorSlack + 2; capacity_ < most) {
    // Only the pages that are written take memory.
    positions_ = std::make_unique_for_overwrite<Position[]>(2 * most);
    capacity_ = 2 * most;
  }
  Position* const first = positions_.get() + 1;
  const FoundBytes found = kernels().find_bytes(text, wanted, first);
  first[found.count] = static_cast<Position>(text.size());
  is_all_utf8_ = found.is_ascii;
  if (!is_all_utf8_) unchecked_ = text;
  return {first, found.count + 1};
}

[[gnu::noinline]] bool Marks::check_utf8(std::string_view slice) {
  if (!unchecked_.empty()) is_all_utf8_ = detail::is_utf8(std::exchange(unchecked_, {}));
  return is_all_utf8_ || detail::is_utf8(slice);
}

}  // namespace millrace::detail
