#pragma once

#include <millrace/engine/core/record.hpp>

#include <cstddef>

namespace millrace::detail {

template <class T>
concept OwnsMemory = !std::is_trivially_destructible_v<T>;

/// About how much heap memory `value` keeps alive. Backpressure counts it, so that large records travel in small
/// batches. A class that hides its members reports its own with a free function `std::size_t owned_bytes(const T&)`.
template <class T>
std::size_t heap_bytes(const T& value) {
  if constexpr (!OwnsMemory<T>) {
    return 0;
  } else if constexpr (requires { owned_bytes(value); }) {
    return owned_bytes(value);
  } else if constexpr (std::same_as<T, std::string>) {
    return value.capacity();
  } else if constexpr (Optional<T>) {
    return value ? heap_bytes(*value) : 0;
  } else if constexpr (Variant<T>) {
    return std::visit([](const auto& choice) { return heap_bytes(choice); }, value);
  } else if constexpr (SmartPointer<T>) {
    if constexpr (requires { value.use_count(); }) {
      if (value.use_count() > 1) return 0;  // Someone else keeps it alive anyway.
    }
    return value ? sizeof(*value) + heap_bytes(*value) : 0;
  } else if constexpr (Container<T>) {
    std::size_t bytes = static_cast<std::size_t>(std::ranges::distance(value)) * sizeof(typename T::value_type);
    if constexpr (OwnsMemory<typename T::value_type>) {
      for (const auto& element : value) bytes += heap_bytes(element);
    }
    return bytes;
  } else if constexpr (HasFields<T>) {
    std::size_t bytes = 0;
    for_each_field<T>([&](auto index) { bytes += heap_bytes(field<index>(value)); });
    return bytes;
  } else {
    return 0;
  }
}

}  // namespace millrace::detail
