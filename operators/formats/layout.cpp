#include <millrace/operators/formats/layout.hpp>

#include <algorithm>
#include <cstring>

namespace millrace::detail {

std::size_t find_last(std::string_view text, char wanted) {
  const void* const found = text.empty() ? nullptr : memrchr(text.data(), wanted, text.size());
  return found == nullptr ? std::string_view::npos
                          : static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
}

[[gnu::flatten]] std::span<const std::string_view> LineSplitter::split(PaddedText text, bool skips_blank_lines) {
  const auto is_blank = [](char letter) { return letter == ' ' || letter == '\t' || letter == '\r'; };
  lines_.clear();
  std::size_t begin = 0;
  for (const std::size_t end : newlines_.find(text, ByteSet::only('\n'))) {
    if (begin == text.size()) break;
    std::string_view line(text.data() + begin, end - begin);
    begin = end + 1;
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!skips_blank_lines || !std::ranges::all_of(line, is_blank)) lines_.emplace_back(line.data(), line.size());
  }
  return lines_;
}

}  // namespace millrace::detail
