#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace millrace::detail {

/// find_bytes() reads this many bytes even of a shorter text, and may write this many values past its last result.
inline constexpr std::size_t kVectorSlack = 64;

/// Two single bytes, and those from `least` to `greatest`.
struct ByteSet {
  static constexpr ByteSet only(char byte) { return {byte, byte, byte, byte}; }

  char one;
  char other;
  char least;
  char greatest;
};

struct FoundBytes {
  std::size_t count;
  bool is_ascii;  ///< The whole text is. A byte that is read past its end may make this false too.
};

/// The loops that gain from vector instructions, as compiled for one kind of processor. All give the same results.
struct Kernels {
  std::string_view name;
  std::size_t hashes_at_once;

  /// Writes the index and the value of each hash in [least, greatest], and returns how many there are. Each output
  /// needs room for all the hashes.
  std::size_t (*select_hashes)(std::span<const std::uint32_t> hashes, std::uint32_t least, std::uint32_t greatest,
                               std::uint32_t* indexes_out, std::uint32_t* hashes_out);

  /// The index of the first value above `limit`, or else the size.
  std::size_t (*first_above)(std::span<const std::int64_t> values, std::int64_t limit);

  std::size_t (*count_byte)(std::string_view text, char wanted);

  /// Writes the position of each byte that is in the set. The text is under 4 GB.
  FoundBytes (*find_bytes)(std::string_view text, ByteSet wanted, std::uint32_t* positions_out);
};

/// With no vector instructions. They define what the others must give.
extern const Kernels kPlainKernels;

/// Those that this processor can run, from the fastest down to the plain ones.
std::vector<const Kernels*> supported_kernels();

/// The fastest, or those that the environment variable MILLRACE_VECTORS names. Throws Error if it names none.
const Kernels& kernels();

}  // namespace millrace::detail
