#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace millrace::detail {

static_assert(std::endian::native == std::endian::little, "Numbers are stored as a little-endian machine holds them.");

/// Bytes being written.
class Encoder {
 public:
  std::size_t size() const { return size_; }
  std::string_view bytes() const { return {buffer_.data(), size_}; }
  std::size_t capacity() const { return buffer_.size(); }
  void clear() { size_ = 0; }

  /// Leaves the encoder empty.
  std::string take();

  [[gnu::always_inline]] void write(const void* data, std::size_t size) {
    if (buffer_.size() - size_ < size) [[unlikely]]
      grow(size);
    char* const end = buffer_.data() + size_;
    size_ += size;
    std::memcpy(end, data, size);
  }

  void write(std::string_view bytes) { write(bytes.data(), bytes.size()); }

  /// Adds that many bytes, for the caller to fill.
  char* extend(std::size_t size) {
    if (buffer_.size() - size_ < size) grow(size);
    return buffer_.data() + std::exchange(size_, size_ + size);
  }

  template <class Plain>
  [[gnu::always_inline]] void write_plain(Plain value) {
    write(static_cast<const void*>(&value), sizeof(Plain));
  }

  /// Only the first `size` bytes of it.
  template <class Plain>
  [[gnu::always_inline]] void write_part(Plain value, std::size_t size) {
    write_plain(value);
    size_ -= sizeof(Plain) - size;
  }

  /// Seven bits to a byte, the lowest first.
  void write_count(std::uint64_t count) {
    for (; count >= 0x80; count >>= 7) write_plain(static_cast<std::uint8_t>(count | 0x80));
    write_plain(static_cast<std::uint8_t>(count));
  }

 private:
  void grow(std::size_t more);

  std::string buffer_;
  std::size_t size_ = 0;
};

/// Bytes being read. Reading past their end throws Error.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  [[gnu::always_inline]] std::string_view read(std::size_t size) {
    if (size > rest_.size()) [[unlikely]]
      throw_malformed();
    const std::string_view bytes(rest_.data(), size);
    rest_.remove_prefix(size);
    return bytes;
  }

  template <class Plain>
  [[gnu::always_inline]] Plain read_plain() {
    Plain value;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer is read as itself
    std::memcpy(static_cast<void*>(&value), read(sizeof(Plain)).data(), sizeof(Plain));
    return value;
  }

  std::uint64_t read_count() {
    std::uint64_t count = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = read_plain<std::uint8_t>();
      count |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return count;
    }
    throw_malformed();
  }

  [[noreturn]] static void throw_malformed();

 private:
  std::string_view rest_;
};

}  // namespace millrace::detail
