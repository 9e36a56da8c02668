#pragma once

#include <millrace/engine/core/key.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace millrace::detail {

struct RecordType;

/// A record's place in a batch.
using Row = std::uint32_t;

/// One row's columns.
struct Label {
  KeyHash hash = 0;
};

/// What travels beside a batch's records, a value for each row. A column that the job does not need stays empty.
struct Columns {
  Label label_of(Row row) const { return {hashes.empty() ? 0 : hashes[row]}; }

  std::vector<KeyHash> hashes;
};

/// Which columns a batch carries.
struct ColumnSet {
  bool hashes = false;
};

enum class Transfer : std::uint8_t { move, copy };

/// Records of one type, in order. The engine handles it without knowing that type; operators view it as a span.
///
/// Threads: one at a time. A batch changes thread only through a channel.
class Batch {
 public:
  Batch(const RecordType& type, Row capacity, ColumnSet columns);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch();

  const RecordType& type() const { return *type_; }
  Row size() const { return size_; }
  Row capacity() const { return capacity_; }
  bool empty() const { return size_ == 0; }

  template <class T>
  std::span<T> records() {
    return {storage<T>(), size_};
  }

  /// Room for capacity() records. Whoever constructs some after the last one counts them with grow().
  template <class T>
  T* storage() {
    return static_cast<T*>(storage_);
  }

  void grow(Row records, std::size_t heap_bytes) {
    size_ += records;
    heap_bytes_ += heap_bytes;
  }

  /// What the records owned when they were added.
  std::size_t heap_bytes() const { return heap_bytes_; }

  /// Whether the batch should leave. It may own a few times its own size, or one record of any size.
  bool full() const { return size_ == capacity_ || heap_bytes_ >= heap_limit_; }
  std::size_t heap_limit() const { return heap_limit_; }

  /// The memory that the batch holds on to.
  std::size_t footprint() const;

  void clear();

  /// Empties the batch, but leaves plain records to be destroyed one at a time by vacate(). Each free() then comes just
  /// before a malloc() that reuses the memory, which is several times faster than either in bulk.
  void retire();

  /// Instead of vacate(): the retired record in the next row, if there is one, to be assigned to.
  template <class T>
  T* revive() {
    return retired_begin_ == size_ && retired_begin_ < retired_end_ ? storage<T>() + retired_begin_++ : nullptr;
  }

  /// Call it before constructing each record, if the batch is ever retired.
  template <class T>
  void vacate() {
    if constexpr (!std::is_trivially_destructible_v<T>) {
      if (retired_begin_ < retired_end_) std::destroy_at(storage<T>() + retired_begin_++);
    }
  }

  /// Adds the given rows of `from`, with the columns that this batch has, until it is full. Returns how many.
  std::size_t append(Batch& from, std::span<const Row> rows, Transfer transfer);

  /// The numbers of all the rows, to choose from for append().
  std::span<const Row> rows();

  /// Fills this batch's columns, from row `first` on, with the given rows of `from`.
  void copy_columns(const Columns& from, std::span<const Row> rows, Row first);

  Columns columns;

 private:
  const RecordType* type_;
  void* storage_;
  std::vector<Row> rows_;
  ColumnSet column_set_;
  Row size_ = 0;
  Row capacity_;
  Row retired_begin_ = 0;
  Row retired_end_ = 0;
  std::size_t heap_bytes_ = 0;
  std::size_t heap_limit_;
};

/// Whatever is handed batches: the next operator of a chain, or the sending side of an exchange.
class Receiver {
 public:
  virtual ~Receiver() = default;

  /// May change the records or move from them. The caller clears the batch.
  virtual void accept(Batch& batch) = 0;
};

}  // namespace millrace::detail
