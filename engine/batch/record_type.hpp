#pragma once

#include <millrace/engine/base/flat.hpp>
#include <millrace/engine/base/owned_bytes.hpp>
#include <millrace/engine/base/prefetch.hpp>
#include <millrace/engine/base/quick_move.hpp>
#include <millrace/engine/base/scope_exit.hpp>
#include <millrace/engine/base/text.hpp>
#include <millrace/engine/batch/batch.hpp>
#include <millrace/engine/serialization/codec.hpp>

#include <cstring>
#include <memory>

namespace millrace::detail {

/// How a batch's records go to another process.
struct RecordCodec {
  SchemaOf schema;
  void (*write)(Batch& batch, Encoder& out);
  void (*read)(Decoder& in, Row rows, Batch& batch);
};

/// All that the engine needs of a record type, so that the engine itself is compiled once.
struct RecordType {
  /// Adds the given rows of `from` to `to`, without their columns, until `to` is full. Returns how many.
  using Append = std::size_t (*)(Batch& from, std::span<const Row> rows, Batch& to);

  std::size_t size;
  std::size_t alignment;
  bool plain_data;  ///< Destroying a record only frees memory, so nobody can tell when or where that happens.
  void (*destroy)(Batch& batch, Row begin, Row end);
  Append move;
  Append copy;  ///< Null for a move-only type.
  std::string (*describe)(Batch& batch, Row row);
  const std::type_info& identity;

  const RecordCodec* codec;  ///< Null if a copy of the records' bytes will do.
};

template <class T>
using OwnsResource = std::bool_constant<OwnsMemory<T> && !(Text<T> || Container<T> || Optional<T> || Variant<T> ||
                                                           Tuple<T> || std::is_aggregate_v<T>)>;

template <class T>
inline constexpr bool kIsPlainData = !AnyOwningPart<OwnsResource, T>;

template <class T>
void destroy_records(Batch& batch, Row begin, Row end) {
  std::destroy(batch.storage<T>() + begin, batch.storage<T>() + end);
}

/// Adds `make(row)` to `to` for each row of [begin, end), until `to` is full. Returns the next row. Where there is a
/// retired record, `remake(row, record)` is called instead, if it is given, and can reuse that record's memory.
template <class T, class Make, class Remake = std::nullptr_t>
[[gnu::always_inline]] inline std::size_t fill(Batch& to, std::size_t begin, std::size_t end, Make&& make,
                                               [[maybe_unused]] Remake remake = nullptr) {
  T* const first = to.storage<T>() + to.size();
  const std::size_t count = std::min<std::size_t>(end - begin, to.capacity() - to.size());
  const std::size_t heap_room = to.heap_limit() - std::min(to.heap_bytes(), to.heap_limit() - 1);
  // Counting in locals keeps the loop in registers. The destructor also accounts for a `make` that throws.
  struct Added {
    Batch& batch;
    std::size_t records = 0;
    std::size_t heap = 0;
    ~Added() { batch.grow(static_cast<Row>(records), heap); }
  } added{to};
  if constexpr (OwnsMemory<T> && !std::is_null_pointer_v<Remake>) {
    const ScopeExit finally([&] { to.revive(static_cast<Row>(added.records)); });
    for (const std::size_t retired = std::min<std::size_t>(count, to.retired());
         added.records < retired && added.heap < heap_room; ++added.records) {
      // They may have been in another core's hands.
      prefetch_for_writing(first + std::min(added.records + 1024 / sizeof(T) + 1, count));
      remake(begin + added.records, first[added.records]);
      added.heap += heap_bytes(first[added.records]);
    }
  }
  while (added.records < count && (!OwnsMemory<T> || added.heap < heap_room)) {
    to.vacate<T>();
    added.heap += heap_bytes(*new (first + added.records) T(make(begin + added.records)));
    ++added.records;
  }
  return begin + added.records;
}

template <class T, Transfer kTransfer>
[[gnu::flatten]] std::size_t append_records(Batch& from, std::span<const Row> rows, Batch& to) {
  T* const records = from.storage<T>();
  if constexpr (std::is_trivially_copyable_v<T>) {
    // The rows are strictly rising, so this tells that they have no gap.
    if (!rows.empty() && rows.back() - rows.front() + 1 == rows.size()) {
      const std::size_t count = std::min<std::size_t>(rows.size(), to.capacity() - to.size());
      std::memcpy(static_cast<void*>(to.storage<T>() + to.size()), records + rows.front(), count * sizeof(T));
      to.grow(static_cast<Row>(count), 0);
      return count;
    }
  }
  const auto make = [=](std::size_t at) -> T {
    if constexpr (kTransfer == Transfer::move) {
      return quick_move(records[rows[at]]);
    } else {
      return records[rows[at]];
    }
  };
  if constexpr (kTransfer == Transfer::move && OwnsMemory<T> && kIsPlainData<T> && std::movable<T>) {
    return fill<T>(to, 0, rows.size(), make,
                   [=](std::size_t at, T& retired) { move_over(retired, records[rows[at]]); });
  } else {
    return fill<T>(to, 0, rows.size(), make);
  }
}

template <class T>
constexpr RecordType::Append copy_function() {
  if constexpr (Copyable<T>) {
    return append_records<T, Transfer::copy>;
  } else {
    return nullptr;
  }
}

template <class T>
[[gnu::cold]] std::string describe_record(Batch& batch, Row row) {
  return to_text(batch.records<T>()[row]);
}

template <class T>
void write_records(Batch& batch, Encoder& out) {
  for (const T& record : batch.records<T>()) encode(out, record);
}

template <class T>
void read_records(Decoder& in, Row rows, Batch& batch) {
  const auto make = [&in](std::size_t /*row*/) { return decode<T>(in); };
  const auto remake = [&in](std::size_t /*row*/, T& retired) { decode_reusing(in, retired); };
  while (batch.size() < rows) fill<T>(batch, batch.size(), rows, make, remake);
}

template <class T>
inline constexpr RecordCodec kRecordCodec{schema_of<T>, write_records<T>, read_records<T>};

template <class T>
constexpr const RecordCodec* codec_of() {
  if constexpr (is_flat<T>()) {
    return nullptr;
  } else {
    return &kRecordCodec<T>;
  }
}

template <class T>
inline constexpr RecordType kRecordType{
    sizeof(T),          alignof(T),         kIsPlainData<T>, destroy_records<T>, append_records<T, Transfer::move>,
    copy_function<T>(), describe_record<T>, typeid(T),       codec_of<T>()};

}  // namespace millrace::detail
