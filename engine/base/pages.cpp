#include <millrace/engine/base/pages.hpp>

#include <sys/mman.h>

#include <memory>
#include <new>

namespace millrace::detail {

Pages::Pages(std::size_t bytes, bool huge) : bytes_(bytes) {
  std::size_t space = huge ? bytes + kHugePage : bytes;
  void* start = mmap(nullptr, space, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  const Unmap unmap{start, space};
  if (huge) madvise(std::align(kHugePage, bytes, start, space), bytes, MADV_HUGEPAGE);
  start_ = {start, unmap};
}

void Pages::Unmap::operator()(void* /*start*/) const { munmap(mapping, bytes); }

void Pages::touch() const {
  constexpr std::size_t kSmallPage = 4 << 10;
  for (std::size_t at = 0; at < bytes_; at += kSmallPage) as<volatile char>()[at] = 0;
}

}  // namespace millrace::detail
