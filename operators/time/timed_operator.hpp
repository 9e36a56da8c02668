#pragma once

#include <millrace/operators/basic/field.hpp>
#include <millrace/operators/basic/function.hpp>
#include <millrace/operators/state/keyed_table.hpp>
#include <millrace/operators/time/agenda.hpp>
#include <millrace/operators/time/saved_time.hpp>

namespace millrace::detail {

/// The base of windows and joins: a `Value` for each key, which is called at the times that it books, and goes when it
/// is `unused()`. `Value` has a `booking`. `Derived` has:
///
///   add(entry, record, time, watermark)   the watermark is the one by which that record is late or not
///   on_due(entry, time)
///   kSection                              what checkpoints call its values
template <class Derived, class K, class T, class KeyOf, class Value>
class TimedOperator : public Operator {
 public:
  TimedOperator(OperatorContext& context, KeyOf key_of, Millis allowance)
      : context_(context), allowance_(allowance), key_of_(std::move(key_of)) {}

  void process(Batch& batch) override {
    for_each_stretch(
        batch, [&](Row begin, Row end) { add_rows(batch, begin, end); },
        [this](const Tick& tick) {
          const bool is_watermark = tick.kind == Tick::Kind::watermark;
          if (is_watermark && (tick.value > watermark_ || std::exchange(is_behind_, false))) advance(tick.value);
          context_.emit_tick(tick.kind, is_watermark ? shifted(watermark_, -output_lag_) : tick.value);
        });
  }

  void finish() override { advance(kEndOfTime); }
  std::size_t state_bytes(std::size_t samples) const final { return table_.bytes(samples) + agenda_.bytes(); }
  TableSize table_size() const final { return table_.own_size(); }

  void save(Snapshot& snapshot) override {
    save_watermark(snapshot, watermark_);
    allowance_.save(snapshot);
    table_.save(snapshot, Derived::kSection);
  }

  void restore(const Restored& restored) override {
    watermark_ = restore_watermark(restored);
    is_behind_ = were_watermarks_uneven(restored);
    const bool allowance_changed = allowance_.restore(restored, watermark_);
    table_.restore(restored, Derived::kSection, [&](Entry& entry) {
      agenda_.adopt(entry.value.booking, &entry);
      static_cast<Derived&>(*this).on_restored(entry, allowance_changed);
      if (entry.value.unused()) book(entry, shifted(watermark_, 1));  // To be released.
    });
  }

 protected:
  using Entry = KeyedTable<K, Value>::Entry;

  /// By default, a key whose deadlines have moved is called as soon as can be, and books again.
  void on_restored(Entry& entry, bool allowance_changed) {
    if (allowance_changed) book(entry, shifted(watermark_, 1));
  }

  /// For state that another operator saved. Calls `convert(entry, Other&)` with a new entry for each key.
  template <class Other, class Convert>
  void restore_converted(const Restored& restored, std::string_view name, Convert convert) {
    restored.for_each_section(name, Section::Role::state, [&](const Section& section) {
      const auto visit = [&](KeyHash hash, K&& key, Other&& other) {
        Entry& entry = table_.insert(hash, key, [] { return Value{}; });
        convert(entry, other);
        release(entry);
      };
      restored.for_each_key<K, Other>(section, visit, [] {});
    });
  }

  /// Takes an agenda's earliest call.
  std::pair<Entry&, Agenda::Call> pop(Agenda& agenda) {
    Entry& entry = *static_cast<Entry*>(agenda.next_owner());
    table_.before_changing(entry);
    return {entry, agenda.pop()};
  }

  void add_rows(Batch& batch, Row begin, Row end) {
    const Millis* const times = batch.columns.timestamps.data();
    const Millis watermark = watermark_;
    if (batch.columns.own_watermarks.empty())
      return add_rows(batch, begin, end, [=](std::size_t row) { return std::pair(times[row], watermark); });
    const Millis* const own = batch.columns.own_watermarks.data();
    add_rows(batch, begin, end, [=](std::size_t row) { return std::pair(times[row], std::max(own[row], watermark)); });
  }

  /// `times_of(row)` gives a record's time and watermark.
  template <class TimesOf>
  void add_rows(Batch& batch, Row begin, Row end, TimesOf times_of) {
    T* const records = batch.storage<T>();
    std::conditional_t<kSelectsOneField<KeyOf>, KeyOf, KeyOf&> key_of = key_of_;
    const auto add = [&](Entry& entry, std::size_t row) {
      const auto [time, watermark] = times_of(row);
      static_cast<Derived&>(*this).add(entry, records[row], time, watermark);
    };
    table_.for_each_row(
        batch, begin, end, context_.cursor(),
        [&](std::size_t row) -> decltype(auto) { return key_of(std::as_const(records[row])); }, add,
        [&](const auto& key, KeyHash hash, std::size_t row) {
          Entry& entry = table_.insert(hash, key, [] { return Value{}; });
          add(entry, row);
          release(entry);
        });
  }

  void advance(Millis watermark) {
    watermark_ = std::max(watermark_, watermark);
    while (agenda_.has_call_by(watermark_)) {
      const auto [entry, call] = pop(agenda_);
      if (call.due) static_cast<Derived&>(*this).on_due(entry, call.time);
      release(entry);
    }
  }

  void book(Entry& entry, Millis time) { agenda_.book(entry.value.booking, time, &entry); }

  void release(Entry& entry) {
    if (entry.value.booking.tickets == 0 && entry.value.unused()) table_.erase(entry);
  }

  /// What is emitted next belongs to this key, and has this time.
  void emit_as(const Entry& entry, Millis time) { cursor_.emit_as({hash_key(entry.key), time}); }

  OperatorContext& context_;
  Millis watermark_ = kStartOfTime;
  Millis output_lag_ = 0;  ///< How far behind the watermark a result may be.
  Allowance allowance_;
  Agenda agenda_;

 private:
  Cursor& cursor_ = context_.cursor();
  bool is_behind_ = false;
  KeyOf key_of_;
  KeyedTable<K, Value> table_;
};

}  // namespace millrace::detail
