#pragma once

#include <cstddef>
#include <utility>

namespace millrace::detail {

/// Zeroed memory straight from the kernel. A page costs nothing until it is touched.
class Pages {
 public:
  static constexpr std::size_t kHugePage = 2 << 20;

  Pages() = default;

  /// Huge pages spare large tables most of their TLB misses, but round what is touched up to 2 MB.
  Pages(std::size_t bytes, bool huge);
  Pages(Pages&& other) noexcept { swap(other); }
  Pages& operator=(Pages other) noexcept {
    swap(other);
    return *this;
  }
  ~Pages();

  /// Has the kernel back all of it now.
  void touch() const;

  template <class T>
  T* as() const {
    return static_cast<T*>(start_);
  }

 private:
  void swap(Pages& other) noexcept {
    std::swap(start_, other.start_);
    std::swap(mapping_, other.mapping_);
    std::swap(bytes_, other.bytes_);
    std::swap(mapped_bytes_, other.mapped_bytes_);
  }

  void* start_ = nullptr;
  void* mapping_ = nullptr;
  std::size_t bytes_ = 0;
  std::size_t mapped_bytes_ = 0;
};

}  // namespace millrace::detail
