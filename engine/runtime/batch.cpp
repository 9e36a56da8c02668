#include <millrace/engine/runtime/batch.hpp>

#include <millrace/engine/runtime/record_type.hpp>

#include <algorithm>
#include <new>

namespace millrace::detail {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHeapPerStorageByte = 4;

std::align_val_t alignment_of(const RecordType& type) { return std::align_val_t{std::max(type.alignment, kCacheLine)}; }

}  // namespace

Batch::Batch(const RecordType& type, Row capacity, ColumnSet columns)
    : columns{.hashes = std::vector<KeyHash>(columns.hashes ? capacity : 0)},
      type_(&type),
      storage_(::operator new(capacity* type.size, alignment_of(type))),
      capacity_(capacity),
      heap_limit_(capacity * type.size * kHeapPerStorageByte) {}

Batch::~Batch() {
  clear();
  ::operator delete(storage_, alignment_of(*type_));
}

std::size_t Batch::footprint() const {
  return capacity_ * type_->size + columns.hashes.size() * sizeof(KeyHash) + heap_bytes_;
}

void Batch::clear() {
  type_->destroy(*this);
  size_ = 0;
  heap_bytes_ = 0;
}

}  // namespace millrace::detail
