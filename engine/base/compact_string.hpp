#pragma once

#include <millrace/engine/base/short_text.hpp>

#include <bit>
#include <compare>
#include <utility>

namespace millrace {

/// Text that cannot be changed, in 16 bytes: half a std::string. Up to 15 characters need no other memory, and are
/// copied, hashed and compared as two words. Longer text is on the heap. It is not terminated by a zero.
///
/// It works as a field or a key wherever std::string does, with the same hash and the same stored form.
class CompactString {
 public:
  CompactString() = default;

  // NOLINTBEGIN(google-explicit-constructor): it stands in for a string
  /// Each copies the text, and allocates only if it is long. A view lasts as long as the string stays where it is.
  [[gnu::always_inline]] CompactString(std::string_view text)
      : words_(text.size() <= detail::kShortChars ? detail::ShortText::of(text).sized(text.size()) : on_heap(text)) {}
  CompactString(const char* text) : CompactString(std::string_view(text)) {}
  CompactString(const std::string& text) : CompactString(std::string_view(text)) {}
  operator std::string_view() const { return {data(), size()}; }
  // NOLINTEND(google-explicit-constructor)

  CompactString(const CompactString& other) : words_(other.is_short() ? other.words_ : on_heap(other)) {}
  CompactString(CompactString&& other) noexcept : words_(std::exchange(other.words_, {})) {}

  CompactString& operator=(CompactString other) noexcept {
    swap(*this, other);
    return *this;
  }

  ~CompactString() {
    if (!is_short()) [[unlikely]]
      delete[] data();
  }

  /// As on std::string, in constant time. str() makes a copy.
  const char* data() const {
    return is_short() ? reinterpret_cast<const char*>(&words_) : std::bit_cast<const char*>(words_.low);
  }
  std::size_t size() const { return is_short() ? words_.high >> 56 : words_.high ^ kLong; }
  bool empty() const { return words_.high == 0; }
  const char* begin() const { return data(); }
  const char* end() const { return data() + size(); }
  std::string str() const { return {data(), size()}; }

  /// For Millrace's own headers.
  bool is_short() const { return words_.high < kLong; }
  detail::ShortText short_text() const { return words_; }

  template <std::convertible_to<std::string_view> Other>
  friend bool operator==(const CompactString& left, const Other& right) {
    if constexpr (std::same_as<Other, CompactString>) {
      if (left.is_short()) [[likely]]
        return left.words_ == right.words_;
    }
    return std::string_view(left) == std::string_view(right);
  }

  template <std::convertible_to<std::string_view> Other>
  friend std::strong_ordering operator<=>(const CompactString& left, const Other& right) {
    return std::string_view(left) <=> std::string_view(right);
  }

  friend void swap(CompactString& left, CompactString& right) noexcept { std::swap(left.words_, right.words_); }
  friend std::size_t owned_bytes(const CompactString& text) { return text.is_short() ? 0 : text.size(); }

 private:
  static constexpr std::uint64_t kLong = std::uint64_t{1} << 63;

  static detail::ShortText on_heap(std::string_view text);

  detail::ShortText words_{};  // Short: the characters, and then their number. Long: an address, and a size.
};

}  // namespace millrace

template <>
struct std::hash<millrace::CompactString> : std::hash<std::string_view> {};
