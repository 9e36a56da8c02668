#pragma once

#include <millrace/engine/core/owned_bytes.hpp>
#include <millrace/engine/runtime/batch.hpp>

#include <memory>

namespace millrace::detail {

/// All that the engine needs of a record type, so that the engine itself is compiled once.
struct RecordType {
  /// Adds rows [begin, end) of `from` to `to`, without their columns, until `to` is full. Returns the next row.
  using Append = Row (*)(Batch& from, Row begin, Row end, Batch& to);

  std::size_t size;
  std::size_t alignment;
  void (*destroy)(Batch& batch);
  Append move;
  Append copy;  ///< Null for a move-only type.
};

template <class T>
void destroy_records(Batch& batch) {
  std::destroy_n(batch.storage<T>(), batch.size());
}

/// Adds `make(row)` to `to` for each row of [begin, end), until `to` is full. Returns the next row.
template <class T, class Index, class Make>
[[gnu::always_inline]] inline Index fill(Batch& to, Index begin, Index end, Make&& make) {
  T* const first = to.storage<T>() + to.size();
  const Row count = static_cast<Row>(std::min<Index>(end - begin, to.capacity() - to.size()));
  const std::size_t heap_room = to.heap_limit() - to.heap_bytes();
  // Counting in locals keeps the loop in registers. The destructor also accounts for a `make` that throws.
  struct Added {
    Batch& batch;
    Row records = 0;
    std::size_t heap = 0;
    ~Added() { batch.grow(records, heap); }
  } added{to};
  while (added.records < count && (!OwnsMemory<T> || added.heap < heap_room)) {
    added.heap += heap_bytes(*new (first + added.records) T(make(begin + added.records)));
    ++added.records;
  }
  return begin + added.records;
}

template <class T, class Reference>
Row append_records(Batch& from, Row begin, Row end, Batch& to) {
  T* const records = from.storage<T>();
  return fill<T>(to, begin, end, [records](Row row) -> Reference { return static_cast<Reference>(records[row]); });
}

template <class T>
constexpr RecordType::Append copy_function() {
  if constexpr (Copyable<T>) {
    return append_records<T, const T&>;
  } else {
    return nullptr;
  }
}

template <class T>
inline constexpr RecordType kRecordType{sizeof(T), alignof(T), destroy_records<T>, append_records<T, T&&>,
                                        copy_function<T>()};

}  // namespace millrace::detail
