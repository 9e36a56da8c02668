#pragma once

// Most keys and words are short, and memcpy, memcmp and hash functions all branch on a text's length. With real text
// those branches are guessed wrong about every other time, which costs more than the work. These have none.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace millrace::detail {

inline constexpr std::size_t kShortChars = 15;

#ifdef __GLIBCXX__
inline constexpr bool kStringsHoldShortText = true;
#else
inline constexpr bool kStringsHoldShortText = false;
#endif

/// Overlapping loads that together cover a text of some size, and no more. They are looked up, because a compiler turns
/// any arithmetic with a condition in it back into a branch.
struct ShortLoads {
  static constexpr ShortLoads of(unsigned size) {
    ShortLoads loads;
    if (size < 4) {
      loads.bytes_mask = (1U << 8 * size) - 1;
    } else {
      loads.four_fits = ~std::uintptr_t{0};
      loads.last_four = static_cast<std::uint8_t>(std::min(size, 8U) - 4);
      loads.last_four_scale = std::uint64_t{1} << 8 * loads.last_four;
    }
    if (size > 8) {
      loads.eight_fits = ~std::uintptr_t{0};
      loads.last_eight = static_cast<std::uint8_t>(size - 8);
      loads.last_eight_shift = static_cast<std::uint8_t>(8 * (16 - size));
    }
    return loads;
  }

  std::uintptr_t four_fits = 0;  ///< All ones if a load of four bytes does.
  std::uintptr_t eight_fits = 0;
  std::uint64_t last_four_scale = 0;
  std::uint32_t bytes_mask = 0;  ///< For the first, middle and last byte of a text of up to three.
  std::uint8_t last_four = 0;    ///< Where that load starts.
  std::uint8_t last_eight = 0;
  std::uint8_t last_eight_shift = 0;
};

inline constexpr auto kShortLoads = [] {
  std::array<ShortLoads, kShortChars + 1> table{};
  for (unsigned size = 0; size < table.size(); ++size) table[size] = ShortLoads::of(size);
  return table;
}();

/// Up to 15 characters, padded with zeros.
struct ShortText {
  /// Reads nothing outside `text`. A load that would not fit reads zeros instead.
  [[gnu::always_inline]] static ShortText of(std::string_view text) {
    static constexpr std::array<char, 8> kZeros{};
    if (text.empty()) [[unlikely]]
      return {};
    const ShortLoads& loads = kShortLoads[text.size()];
    const auto chars_if = [text](std::uintptr_t fits) {
      const auto zeros = reinterpret_cast<std::uintptr_t>(kZeros.data());
      // NOLINTNEXTLINE(performance-no-int-to-ptr): a ?: would become a branch
      return reinterpret_cast<const char*>(zeros + ((reinterpret_cast<std::uintptr_t>(text.data()) - zeros) & fits));
    };
    const auto load = []<class Word>(Word word, const char* at) -> std::uint64_t {
      std::memcpy(&word, at, sizeof word);
      return word;
    };
    const auto byte = [&](std::size_t at) { return load(std::uint8_t{}, text.data() + at); };
    const std::uint64_t bytes = byte(0) | byte(text.size() / 2) << 8 | byte(text.size() - 1) << 16;
    const char* const four = chars_if(loads.four_fits);
    return {(bytes & loads.bytes_mask) | load(std::uint32_t{}, four) |
                load(std::uint32_t{}, four + loads.last_four) * loads.last_four_scale,
            load(std::uint64_t{}, chars_if(loads.eight_fits) + loads.last_eight) >> loads.last_eight_shift};
  }

  /// Quicker, where all 16 bytes at `chars` may be read.
  [[gnu::always_inline]] static ShortText of_padded(const char* chars, std::size_t size) {
    static constexpr std::array<std::uint64_t, 4> kOnesThenZeros{~0ULL, ~0ULL, 0, 0};
    const ShortText all = at(chars);
    const ShortText mask = at(reinterpret_cast<const char*>(kOnesThenZeros.data()) + 16 - size);
    return {all.low & mask.low, all.high & mask.high};
  }

  [[gnu::always_inline]] static ShortText of(const std::string& text) {
    return kStringsHoldShortText ? of_padded(text.data(), text.size()) : of(std::string_view(text));
  }

  [[gnu::always_inline]] static ShortText at(const char* chars) {
    ShortText text{};
    std::memcpy(&text.low, chars, sizeof text.low);
    std::memcpy(&text.high, chars + sizeof text.low, sizeof text.high);
    return text;
  }

  /// With its size in the last byte, which tells it from a text that ends in zeros.
  ShortText sized(std::size_t size) const { return {low, high | std::uint64_t{size} << 56}; }

  bool operator==(const ShortText& other) const { return ((low ^ other.low) | (high ^ other.high)) == 0; }

  std::uint64_t low;
  std::uint64_t high;
};

/// Whether the string owns no memory, but holds its characters itself.
inline bool is_inline(const std::string& text) { return kStringsHoldShortText && text.capacity() == kShortChars; }

/// A string of the first `size` of the 15 characters at `chars`.
[[gnu::flatten]] inline std::string short_string(const char* chars, std::size_t size) {
  std::string text(chars, kShortChars);
  text.erase(size);
  return text;
}

[[gnu::flatten]] inline std::string short_string(ShortText chars, std::size_t size) {
  std::string text(kShortChars, '\0');
  std::memcpy(text.data(), &chars.low, sizeof chars.low);
  std::memcpy(text.data() + sizeof chars.low, &chars.high, sizeof chars.high);
  text.erase(size);
  return text;
}

/// The same as `left == right`.
[[gnu::always_inline]] inline bool same_text(const std::string& left, const std::string& right) {
  if (left.size() != right.size()) return false;
  return left.size() <= kShortChars ? ShortText::of(left) == ShortText::of(right) : left == right;
}

}  // namespace millrace::detail
