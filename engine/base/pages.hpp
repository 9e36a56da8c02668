#pragma once

#include <cstddef>
#include <memory>

namespace millrace::detail {

/// Zeroed memory straight from the kernel. A page costs nothing until it is touched.
class Pages {
 public:
  static constexpr std::size_t kHugePage = 2 << 20;

  Pages() = default;

  /// Huge pages spare large tables most of their TLB misses, but round what is touched up to 2 MB.
  Pages(std::size_t bytes, bool huge);

  /// Has the kernel back all of it now.
  void touch() const;

  template <class T>
  T* as() const {
    return static_cast<T*>(start_.get());
  }

 private:
  struct Unmap {
    void operator()(void* start) const;

    void* mapping;  ///< It begins before `start` if that had to be aligned.
    std::size_t bytes;
  };

  std::unique_ptr<void, Unmap> start_;
  std::size_t bytes_ = 0;
};

}  // namespace millrace::detail
