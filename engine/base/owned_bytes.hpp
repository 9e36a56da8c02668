#pragma once

#include <millrace/engine/base/record.hpp>
#include <millrace/engine/base/short_text.hpp>

#include <cstddef>

namespace millrace::detail {

template <class T>
concept OwnsMemory = !std::is_trivially_destructible_v<T>;

/// What a value is taken to own when its members are out of reach. Too high a guess costs a little speed, and too low a
/// one costs memory.
inline constexpr std::size_t kOpaqueBytes = 4 << 10;

template <class T>
std::size_t room_in(const T& container) {
  if constexpr (requires { container.capacity(); }) {
    return container.capacity();
  } else {
    return static_cast<std::size_t>(std::ranges::distance(container));
  }
}

/// About how much heap memory `value` keeps alive. Backpressure counts it, so that large records travel in small
/// batches. A class that hides its members reports its own with a free function `std::size_t owned_bytes(const T&)`.
template <class T>
std::size_t heap_bytes(const T& value) {
  if constexpr (!OwnsMemory<T>) {
    return 0;
  } else if constexpr (requires { owned_bytes(value); }) {
    return owned_bytes(value);
  } else if constexpr (std::derived_from<T, std::string>) {
    return is_inline(value) ? 0 : value.capacity();
  } else if constexpr (Optional<T>) {
    return value ? heap_bytes(*value) : 0;
  } else if constexpr (Variant<T>) {
    return std::visit([](const auto& choice) { return heap_bytes(choice); }, value);
  } else if constexpr (SmartPointer<T>) {
    if constexpr (requires { value.use_count(); }) {
      // Others share it, so it may be one large table that every record points to, or part of a cycle. Do not walk it.
      if (value.use_count() > 1) return sizeof(*value) + kOpaqueBytes;
    }
    return value ? sizeof(*value) + heap_bytes(*value) : 0;
  } else if constexpr (Container<T>) {
    constexpr std::size_t kNodeBytes = requires { typename T::node_type; } ? 40 : 0;
    std::size_t bytes = room_in(value) * (sizeof(typename T::value_type) + kNodeBytes);
    if constexpr (OwnsMemory<typename T::value_type>) {
      for (const auto& element : value) bytes += heap_bytes(element);
    }
    return bytes;
  } else if constexpr (HasFields<T>) {
    std::size_t bytes = 0;
    for_each_field<T>([&](auto index) { bytes += heap_bytes(read_field<index>(value)); });
    return bytes;
  } else {
    return kOpaqueBytes;
  }
}

}  // namespace millrace::detail
