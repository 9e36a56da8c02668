#pragma once

#include <millrace/engine/batch/cursor.hpp>
#include <millrace/engine/batch/record_type.hpp>
#include <millrace/engine/metrics/counters.hpp>

#include <atomic>
#include <optional>
#include <vector>

namespace millrace::detail {

/// One output of one operator instance. It gathers records into a batch, and hands that to each receiver.
///
/// Operators write only records. The outlet notes which input row each came from, and derives their columns and the
/// places of ticks from that when the batch leaves. So the loops that hold users' functions are the same whatever
/// columns a job needs.
class Outlet {
 public:
  struct Settings {
    ColumnSet columns;
    bool keeps_ticks = false;
    Count* sent = nullptr;
    Counters* counters = nullptr;
    bool shows_time = false;  ///< Its watermarks are the ones in the counters.
  };

  Outlet(const RecordType& type, Row capacity, Cursor& cursor);

  /// Call it before connect(), and again for each new deployment.
  void set_up(const Settings& settings);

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

  /// Adds `make(row)` for each row below `rows`. Faster than emit(), and not to be mixed with it. For `remake`, see
  /// fill().
  template <class T, class Make, class Remake = std::nullptr_t>
  [[gnu::always_inline]] void emit_each(Row rows, Make&& make, Remake remake = nullptr) {
    Cursor& cursor = cursor_;
    const auto at_cursor = [&cursor](auto& function) {
      if constexpr (std::is_null_pointer_v<std::remove_cvref_t<decltype(function)>>) {
        return nullptr;
      } else {
        return [&](std::size_t row, auto&... retired) -> decltype(auto) {
          cursor.row = static_cast<Row>(row);
          return function(row, retired...);
        };
      }
    };
    for (Row begin = cursor.first; begin < rows;) {
      if (!batch_.has_records()) first_origin_ = begin;
      begin = static_cast<Row>(fill<T>(batch_, begin, cursor.stretch(begin, rows), at_cursor(make), at_cursor(remake)));
      if (batch_.full()) flush();
    }
  }

  /// Like emit_each(), for a source that sets many records at once. They are default-constructed or, if it `reuses`
  /// them, retired. `set(row, records)` returns how many it has set, from the front, and is then given the rest as it
  /// left them. It throws only about the first.
  template <class T, class Set>
  void emit_in_bulk(Row rows, bool reuses, Set set) {
    // Work on the rows after a malformed one is lost, so after one the steps start small again.
    std::size_t most = cursor_.first == 0 ? rows : 1;
    for (Row row = cursor_.first; row < rows; most = std::min<std::size_t>(2 * most, rows)) {
      if (!batch_.has_records()) first_origin_ = row;
      const auto room = static_cast<Row>(std::min<std::size_t>(most, batch_.capacity() - batch_.size()));
      const Row end = std::min(cursor_.stretch(row, rows), row + room);
      batch_.stock<T>(end - row, reuses);
      while (row < end) {
        cursor_.row = row;
        T* const records = batch_.storage<T>() + batch_.size();
        const auto count = static_cast<Row>(set(row, std::span(records, end - row)));
        std::size_t heap = 0;
        for (const T& record : std::span(records, count)) heap += heap_bytes(record);
        batch_.revive(count);
        batch_.grow(count, heap);
        row += count;
      }
      if (batch_.full()) flush();
    }
  }

  /// Sends the operator's input on as it now is, without moving a record.
  void pass(Batch& input);

  /// Adds a tick after the records emitted so far.
  void emit_tick(Tick::Kind kind, Millis value) {
    if (!settings_.keeps_ticks) return;
    batch_.add_tick({batch_.size(), kind, value});
    if (batch_.full()) flush();
  }

  /// Has each of these ticks, which stand among the cursor's rows, go before whatever later rows emit.
  void forward_ticks(std::span<const Tick> ticks) {
    if (settings_.keeps_ticks) unsent_ticks_ = ticks;
  }

  /// Flushes, and with that sends the rest of those ticks.
  void finish_batch();

  void flush();

  /// Grows with each record that the operator emits.
  std::uint64_t emitted() const { return settings_.sent->get() + batch_.size(); }

  /// The input row behind `row` of the batch that is being sent, if there is one.
  std::optional<Row> origin_of(Row row) const;

 private:
  template <class T, class... Arguments>
  [[gnu::always_inline]] T& construct(Arguments&&... arguments) {
    if constexpr (OwnsMemory<T> && std::is_copy_assignable_v<T> &&
                  std::same_as<std::tuple<Arguments...>, std::tuple<const T&>>) {
      // A copy into a retired record reuses its memory.
      if (batch_.retired() > 0) {
        T& record = batch_.storage<T>()[batch_.size()];
        copy_over(record, arguments...);
        batch_.revive(1);
        return record;
      }
    }
    batch_.vacate<T>();
    return construct_record<T>(batch_.storage<T>() + batch_.size(), std::forward<Arguments>(arguments)...);
  }

  void derive_columns();
  void place_ticks();
  void send(Batch& batch);
  void send_copy(Batch& batch, Receiver& receiver);

  Batch batch_;
  std::vector<Row> origins_;
  std::optional<Row> first_origin_;  // When set, the origins count up from it.
  Cursor& cursor_;
  Settings settings_;
  std::span<const Tick> unsent_ticks_;
  std::vector<Receiver*> receivers_;
  std::optional<Batch> copy_;
  Row copy_offset_ = 0;
};

}  // namespace millrace::detail
