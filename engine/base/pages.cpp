#include <millrace/engine/base/pages.hpp>

#include <sys/mman.h>

#include <memory>
#include <new>

namespace millrace::detail {

Pages::Pages(std::size_t bytes, bool huge) : bytes_(bytes), mapped_bytes_(huge ? bytes + kHugePage : bytes) {
  mapping_ = mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping_ == MAP_FAILED) throw std::bad_alloc();
  start_ = mapping_;
  if (!huge) return;
  std::size_t space = mapped_bytes_;
  std::align(kHugePage, bytes, start_, space);
  madvise(start_, bytes, MADV_HUGEPAGE);
}

Pages::~Pages() {
  if (mapping_ != nullptr) munmap(mapping_, mapped_bytes_);
}

void Pages::touch() const {
  constexpr std::size_t kSmallPage = 4 << 10;
  for (std::size_t at = 0; at < bytes_; at += kSmallPage) as<volatile char>()[at] = 0;
}

}  // namespace millrace::detail
