#pragma once

#include <millrace/engine/core/key.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace millrace::detail {

struct RecordType;

/// A record's place in a batch.
using Row = std::uint32_t;

/// What travels beside a batch's records, a value for each row. A column that the job does not need stays empty.
struct Columns {
  std::vector<KeyHash> hashes;
};

/// Which columns a batch carries.
struct ColumnSet {
  bool hashes = false;
};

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

  Columns columns;

 private:
  const RecordType* type_;
  void* storage_;
  Row size_ = 0;
  Row capacity_;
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
