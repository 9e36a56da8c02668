#include <millrace/engine/base/compact_string.hpp>

namespace millrace {

detail::ShortText CompactString::on_heap(std::string_view text) {
  char* const chars = new char[text.size()];
  text.copy(chars, text.size());
  return {std::bit_cast<std::uint64_t>(chars), text.size() | kLong};
}

}  // namespace millrace
