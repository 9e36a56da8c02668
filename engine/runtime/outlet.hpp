#pragma once

#include <millrace/engine/runtime/cursor.hpp>
#include <millrace/engine/runtime/record_type.hpp>

#include <atomic>
#include <optional>
#include <vector>

namespace millrace::detail {

/// One output of one operator instance. It gathers records into a batch, and hands that to each receiver.
///
/// Operators write only records. The outlet notes which input row each came from, and derives their columns from that
/// when the batch leaves. So the loops that hold users' functions are the same whatever columns a job needs.
class Outlet {
 public:
  Outlet(const RecordType& type, Row capacity, ColumnSet columns, Cursor& cursor, std::atomic<std::uint64_t>& sent);

  void connect(Receiver& receiver) { receivers_.push_back(&receiver); }

  /// Adds a record that stems from the cursor's row.
  template <class T, class... Arguments>
  [[gnu::always_inline]] void emit(Arguments&&... arguments) {
    const Row place = batch_.size();
    const T& record = construct<T>(std::forward<Arguments>(arguments)...);
    origins_[place] = cursor_.row;
    batch_.grow(1, heap_bytes(record));
    if (OwnsMemory<T> ? batch_.full() : place + 1 == batch_.capacity()) [[unlikely]]
      flush();
  }

  /// Adds `make(row)` for each row below `rows`. Faster than emit(), and not to be mixed with it.
  template <class T, class Make>
  [[gnu::always_inline]] void emit_each(Row rows, Make&& make) {
    Cursor& cursor = cursor_;
    for (Row begin = cursor.first; begin < rows;) {
      if (batch_.empty()) first_origin_ = begin;
      begin =
          static_cast<Row>(fill<T>(batch_, begin, cursor.stretch(begin, rows), [&](std::size_t row) -> decltype(auto) {
            cursor.row = static_cast<Row>(row);
            return make(row);
          }));
      if (batch_.full()) flush();
    }
  }

  /// Sends the operator's input on as it now is, without moving a record.
  void pass(Batch& input);

  /// Records emitted from now on stem from no input row, and have these columns.
  void label(Label label);

  /// Where the columns of the rows under the cursor are. Null if there are none.
  void read_columns_from(const Columns* input) { input_ = input; }

  void flush();

  /// Grows with each record that the operator emits.
  std::uint64_t emitted() const { return sent_.load(std::memory_order_relaxed) + batch_.size(); }

  /// The input row behind `row` of the batch that is being sent, if there is one.
  std::optional<Row> origin_of(Row row) const;

 private:
  template <class T, class... Arguments>
  [[gnu::always_inline]] T& construct(Arguments&&... arguments) {
    if constexpr (OwnsMemory<T> && std::is_copy_assignable_v<T> &&
                  std::same_as<std::tuple<Arguments...>, std::tuple<const T&>>) {
      // A copy into a retired record reuses its memory.
      if (T* const retired = batch_.revive<T>()) return ((*retired = arguments), ...);
    }
    batch_.vacate<T>();
    void* const storage = batch_.storage<T>() + batch_.size();
    if constexpr (std::is_constructible_v<T, Arguments...>) {
      return *new (storage) T(std::forward<Arguments>(arguments)...);
    } else {
      return *new (storage) T{std::forward<Arguments>(arguments)...};
    }
  }

  void derive_columns();
  void send(Batch& batch);
  void send_copy(Batch& batch, Receiver& receiver);

  Batch batch_;
  std::vector<Row> origins_;
  std::optional<Row> first_origin_;  // When set, the origins count up from it.
  Cursor& cursor_;
  const Columns* input_ = nullptr;
  Columns labels_;
  ColumnSet columns_;
  std::vector<Receiver*> receivers_;
  std::optional<Batch> copy_;
  Row copy_offset_ = 0;
  std::atomic<std::uint64_t>& sent_;
};

}  // namespace millrace::detail
