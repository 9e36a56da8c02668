#include <millrace/engine/runtime/batch.hpp>

#include <millrace/engine/runtime/record_type.hpp>

#include <algorithm>
#include <new>
#include <utility>

namespace millrace::detail {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHeapPerStorageByte = 4;

std::align_val_t alignment_of(const RecordType& type) { return std::align_val_t{std::max(type.alignment, kCacheLine)}; }

template <class Value>
void gather(const Value* column, std::span<const Row> rows, Value* out) {
  for (const Row row : rows) *out++ = column[row];
}

}  // namespace

Batch::Batch(const RecordType& type, Row capacity, ColumnSet columns)
    : columns{.hashes = std::vector<KeyHash>(columns.hashes ? capacity : 0)},
      type_(&type),
      storage_(::operator new(capacity* type.size, alignment_of(type))),
      column_set_(columns),
      capacity_(capacity),
      heap_limit_(capacity * type.size * kHeapPerStorageByte) {}

Batch::~Batch() {
  clear();
  ::operator delete(storage_, alignment_of(*type_));
}

std::size_t Batch::footprint() const {
  return capacity_ * type_->size + columns.hashes.size() * sizeof(KeyHash) + heap_bytes_;
}

std::size_t Batch::append(Batch& from, std::span<const Row> rows, Transfer transfer) {
  const Row first = size_;
  const std::size_t count = (transfer == Transfer::move ? type_->move : type_->copy)(from, rows, *this);
  copy_columns(from.columns, rows.first(count), first);
  return count;
}

void Batch::copy_columns(const Columns& from, std::span<const Row> rows, Row first) {
  if (column_set_.hashes) gather(from.hashes.data(), rows, columns.hashes.data() + first);
}

std::span<const Row> Batch::rows() {
  while (rows_.size() < size_) rows_.push_back(static_cast<Row>(rows_.size()));
  return {rows_.data(), size_};
}

void Batch::clear() {
  retire();
  type_->destroy(*this, retired_begin_, std::exchange(retired_end_, 0));
}

void Batch::retire() {
  if (retired_begin_ < retired_end_) type_->destroy(*this, retired_begin_, retired_end_);
  retired_begin_ = 0;
  retired_end_ = std::exchange(size_, 0);
  heap_bytes_ = 0;
  if (!type_->plain_data) type_->destroy(*this, 0, std::exchange(retired_end_, 0));
}

}  // namespace millrace::detail
