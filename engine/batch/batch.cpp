#include <millrace/engine/batch/batch.hpp>

#include <millrace/engine/batch/record_type.hpp>

#include <algorithm>
#include <new>
#include <utility>

namespace millrace::detail {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHeapPerStorageByte = 4;

std::align_val_t alignment_of(const RecordType& type) { return std::align_val_t{std::max(type.alignment, kCacheLine)}; }

template <class Value>
void gather(const std::vector<Value>& column, std::span<const Row> rows, Value* out, Value absent) {
  if (column.empty()) return void(std::fill_n(out, rows.size(), absent));
  const Value* const values = column.data();
  for (const Row row : rows) *out++ = values[row];
}

}  // namespace

Batch::Batch(const RecordType& type, Row capacity, ColumnSet columns)
    : type_(&type),
      storage_(::operator new(capacity* type.size, alignment_of(type))),
      capacity_(capacity),
      heap_limit_(capacity * type.size * kHeapPerStorageByte) {
  set_columns(columns);
}

void Batch::set_columns(ColumnSet wanted) {
  column_set_ = wanted;
  columns.hashes.resize(wanted.hashes ? capacity_ + kColumnSlack : 0);
  columns.timestamps.resize(wanted.timestamps ? capacity_ : 0);
  columns.own_watermarks.resize(wanted.own_watermarks ? capacity_ : 0);
}

Batch::~Batch() {
  clear();
  ::operator delete(storage_, alignment_of(*type_));
}

std::size_t Batch::footprint() const {
  const std::size_t times = columns.timestamps.size() + columns.own_watermarks.size();
  return capacity_ * type_->size + columns.hashes.size() * sizeof(KeyHash) + times * sizeof(Millis) + heap_bytes_;
}

Selection Batch::all() {
  while (rows_.size() < size_) rows_.push_back(static_cast<Row>(rows_.size()));
  return {{rows_.data(), size_}, ticks};
}

Selection take_front(Selection& selection, std::size_t rows) {
  std::size_t ticks = selection.ticks.size();
  if (rows < selection.rows.size()) {
    const auto end = std::ranges::upper_bound(selection.ticks, selection.rows[rows], {}, &Tick::before);
    ticks = static_cast<std::size_t>(end - selection.ticks.begin());
  }
  const Selection front{selection.rows.first(std::min(rows, selection.rows.size())), selection.ticks.first(ticks),
                        selection.hashes};
  selection = {selection.rows.subspan(front.rows.size()), selection.ticks.subspan(ticks),
               selection.hashes != nullptr ? selection.hashes + front.rows.size() : nullptr};
  return front;
}

void Batch::append(Batch& from, Selection& selection, Transfer transfer, bool coalesce) {
  const Row first = size_;
  const Selection taken =
      take_front(selection, (transfer == Transfer::move ? type_->move : type_->copy)(from, selection.rows, *this));
  copy_columns(from.columns, taken.rows, first, taken.hashes);
  const bool sparse = taken.ticks.size() * 16 < taken.rows.size();
  auto row = taken.rows.begin();
  for (const Tick& tick : taken.ticks) {
    if (sparse) row = std::lower_bound(row, taken.rows.end(), tick.before);
    while (row != taken.rows.end() && *row < tick.before) ++row;
    add_tick({first + static_cast<Row>(row - taken.rows.begin()), tick.kind, tick.value}, coalesce);
  }
}

void Batch::append_all_but(std::span<const Row> left_out, Batch& rest) {
  std::vector<Row> kept;
  std::ranges::set_difference(all().rows, left_out, std::back_inserter(kept));
  for (Selection selection{kept, ticks}; !selection.empty();) rest.append(*this, selection, Transfer::move);
}

void Batch::copy_columns(const Columns& from, std::span<const Row> rows, Row first, const KeyHash* gathered_hashes) {
  if (column_set_.hashes && gathered_hashes != nullptr)
    std::copy_n(gathered_hashes, rows.size(), columns.hashes.data() + first);
  if (column_set_.hashes && gathered_hashes == nullptr)
    gather(from.hashes, rows, columns.hashes.data() + first, KeyHash{0});
  if (column_set_.timestamps) gather(from.timestamps, rows, columns.timestamps.data() + first, kStartOfTime);
  if (column_set_.own_watermarks)
    gather(from.own_watermarks, rows, columns.own_watermarks.data() + first, kStartOfTime);
}

KeyHash* Batch::add_hashes() {
  columns.hashes.resize(capacity_ + kColumnSlack);
  return columns.hashes.data();
}

void Batch::set_metadata(Row row, const RowMetadata& metadata) {
  if (column_set_.hashes) columns.hashes[row] = metadata.hash;
  if (column_set_.timestamps) columns.timestamps[row] = metadata.timestamp;
  if (column_set_.own_watermarks) columns.own_watermarks[row] = metadata.own_watermark;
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
  ticks.clear();
  if (!type_->plain_data) type_->destroy(*this, 0, std::exchange(retired_end_, 0));
}

}  // namespace millrace::detail
