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
    const auto byte = [](unsigned number) { return static_cast<std::uint8_t>(number); };
    const unsigned low = std::min(size, 8U);
    return {.has_four = byte(size >= 4 ? 1 : 0),
            .has_eight = byte(size > 8 ? 1 : 0),
            .middle = byte(size == 3 ? 1 : 0),
            .last = byte(size == 2 || size == 3 ? size - 1 : 0),
            .last_four = byte(size >= 4 ? low - 4 : 0),
            .last_eight = byte(size > 8 ? size - 8 : 0),
            .high_shift = byte(size > 8 ? 8 * (16 - size) : 0)};
  }

  // Whether loads of that width fit, and then where they start.
  alignas(8) std::uint8_t has_four;
  std::uint8_t has_eight;
  std::uint8_t middle;
  std::uint8_t last;
  std::uint8_t last_four;
  std::uint8_t last_eight;
  std::uint8_t high_shift;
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
    const std::array<const char*, 2> from{kZeros.data(), text.data()};
    const auto load = []<class Word>(Word word, const char* chars, unsigned at) -> std::uint64_t {
      std::memcpy(&word, chars + at, sizeof word);
      return word;
    };
    const auto byte = [&](unsigned at) { return load(std::uint8_t{}, text.data(), at) << 8 * at; };
    const auto four = [&](unsigned at) { return load(std::uint32_t{}, from[loads.has_four], at) << 8 * at; };
    return {byte(0) | byte(loads.middle) | byte(loads.last) | four(0) | four(loads.last_four),
            load(std::uint64_t{}, from[loads.has_eight], loads.last_eight) >> loads.high_shift};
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
