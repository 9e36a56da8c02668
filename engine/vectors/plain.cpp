#include <millrace/engine/vectors/kernels.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

std::size_t select_hashes(std::span<const std::uint32_t> hashes, std::uint32_t least, std::uint32_t greatest,
                          std::uint32_t* indexes_out, std::uint32_t* hashes_out) {
  std::size_t found = 0;
  for (std::uint32_t at = 0; at < hashes.size(); ++at) {
    indexes_out[found] = at;
    hashes_out[found] = hashes[at];
    found += hashes[at] - least <= greatest - least ? 1 : 0;
  }
  return found;
}

std::size_t first_above(std::span<const std::int64_t> values, std::int64_t limit) {
  std::size_t at = 0;
  while (at < values.size() && values[at] <= limit) ++at;
  return at;
}

std::size_t count_byte(std::string_view text, char wanted) {
  return static_cast<std::size_t>(std::ranges::count(text, wanted));
}

FoundBytes find_bytes(std::string_view text, ByteSet wanted, std::uint32_t* positions_out) {
  const auto rank = [&](char byte) { return static_cast<std::uint8_t>(byte - wanted.least); };
  FoundBytes found{0, true};
  for (std::uint32_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (byte == wanted.one || byte == wanted.other || rank(byte) <= rank(wanted.greatest))
      positions_out[found.count++] = at;
    if (static_cast<std::uint8_t>(byte) >= 0x80) found.is_ascii = false;
  }
  return found;
}

}  // namespace

constinit const Kernels kPlainKernels{"plain", 1, select_hashes, first_above, count_byte, find_bytes};

}  // namespace millrace::detail
