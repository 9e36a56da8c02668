#pragma once

#include <millrace/operators/basic/field.hpp>
#include <millrace/operators/basic/two_inputs.hpp>
#include <millrace/operators/state/keyed_store.hpp>
#include <millrace/operators/time/saved_time.hpp>

namespace millrace::detail {

/// What an operator with timers is told about a record.
template <std::size_t kInput = 0>
struct RecordInfo {
  static constexpr std::size_t input = kInput;  ///< 1 for the second of TwoInputs.

  Millis time = kStartOfTime;
  Millis watermark = kStartOfTime;  ///< The one by which this record is late or not.
};

/// Stands for the key function of an input whose records have no key, and reach every subtask.
struct Broadcast {};

/// The base of every keyed operator. It keeps a `V` for each key, fires timers, and takes care of checkpoints.
///
/// `F` is the user's function or the aggregator. If `In` is TwoInputs, `KeyOf` is a pair of key functions. `Derived`
/// has:
///
///   kSection                          what checkpoints call its values
///   on_record(entry, record, info)    a new key has the value `V{}`
///   on_timer(entry, time, domain)     if it sets timers. A key then goes once it has none, and its value is `empty()`
template <class Derived, class F, class K, class V, class In, class KeyOf>
class KeyedOperator : public FunctionOperator<F> {
 public:
  using Ref = KeyedStore<K, V>::Ref;

  KeyedOperator(OperatorContext& context, const auto& make, KeyOf key_of)
      : FunctionOperator<F>(context, make), key_of_(std::move(key_of)) {}

  void process(Batch& batch) override {
    if constexpr (has_timers()) {
      if (batch.columns.timestamps.empty()) batch.columns.timestamps.resize(batch.capacity(), kStartOfTime);
      follow_clock();
    }
    with_input<In>(batch, [&](auto input, auto* records) { this->template read<input>(batch, records); });
    follow_clock();
  }

  void on_wake() override { follow_clock(); }

  void finish() override {
    if constexpr (has_timers()) {
      store_.timers.raise_watermark(kEndOfTime);
      follow_watermark();  // Even if it was there already, since later records may have set timers.
      erase_unused();
    }
  }

  std::size_t state_bytes(std::size_t samples) const override { return store_.bytes(samples); }
  TableSize table_size() const final { return store_.own_size(); }

  static StateSpec::SectionSpec saved_entries() {
    return {Derived::kSection, KeyedStore<K, V>::template schema<has_timers()>, true};
  }

  void save(Snapshot& snapshot) override {
    if constexpr (has_timers()) save_watermark(snapshot, watermark());
    derived().save_entries(snapshot);
  }

  void restore(const Restored& restored) override {
    if constexpr (has_timers()) store_.timers.restore_watermark(restored);
    derived().restore_entries(restored);
    erase_unused();
  }

  // `Derived` may replace any of the calls from here to the protected ones.

  /// `entry` is null if the key is new.
  [[gnu::always_inline]] void on_row(Ref entry, const auto& key, const KeyHash& hash, auto& record, auto info) {
    if (!entry) [[unlikely]] {
      entry = store_.insert(hash, key, [] { return V{}; });
      if constexpr (has_timers()) store_.release(entry.id);
    }
    derived().on_record(entry, record, info);
  }

  /// May prefetch what the values of the keys after this row own. See KeyedStore::guess().
  void look_ahead(const KeyHash* /*hashes*/, std::size_t /*row*/) {}

  /// Called when the watermark has risen, before the timers that are due by it.
  void on_watermark() {}
  static bool is_unused(Ref entry) { return entry->value.empty(); }
  void save_entries(Snapshot& snapshot) { store_.template save<has_timers()>(snapshot, Derived::kSection); }
  void restore_entries(const Restored& restored) {
    store_.template restore<has_timers()>(restored, Derived::kSection, [](V& saved) { return std::move(saved); });
  }

 protected:
  Millis watermark() const { return store_.timers.watermark(); }

  /// Has on_timer() called for this key at `time`, unless it will be called earlier. A key has one timer in each
  /// domain, so on_timer() must set the next.
  void set_timer(Ref entry, Millis time, TimeDomain domain = TimeDomain::event) {
    store_.timers[domain].set(entry.id, time);
  }

  /// What is emitted next belongs to this key, and has this time.
  void emit_as(Ref entry, Millis time) { cursor_.emit_as({hash_key(entry->key), time}); }

  /// Raises the watermark, and fires the event-time timers that are due by it.
  void advance(Millis watermark) {
    if (store_.timers.raise_watermark(watermark)) follow_watermark();
  }

  KeyedStore<K, V> store_;
  Cursor& cursor_ = this->context_.cursor();
  Outlet& out_ = this->context_.outlet();
  Millis output_lag_ = 0;  ///< How far behind the watermark a result's time may be.

 private:
  static constexpr bool has_timers() {
    return requires { &Derived::on_timer; };
  }

  Derived& derived() { return static_cast<Derived&>(*this); }

  template <std::size_t kInput>
  auto& key_function() {
    if constexpr (kIsInstance<In, TwoInputs>) {
      return std::get<kInput>(key_of_);
    } else {
      return key_of_;
    }
  }

  template <std::size_t kInput>
  void read(Batch& batch, auto* records) {
    constexpr bool kIsBroadcast = std::same_as<decltype(key_function<kInput>()), Broadcast&>;
    const auto on_rows = [&](Row begin, Row end) {
      if constexpr (kIsBroadcast) {
        cursor_.for_each(begin, end, [&](std::size_t row) { derived().on_broadcast(records[row]); });
      } else {
        read_rows<kInput>(batch, records, begin, end);
      }
    };
    if constexpr (has_timers()) {
      for_each_stretch(batch, on_rows, [this](const Tick& tick) {
        const bool is_watermark = tick.kind == Tick::Kind::watermark;
        if (is_watermark) advance(tick.value);
        this->context_.emit_tick(tick.kind, is_watermark ? shifted(tick.value, -output_lag_) : tick.value);
      });
    } else {
      on_rows(0, batch.size());
    }
  }

  template <std::size_t kInput>
  [[gnu::noinline]] void read_rows(Batch& batch, auto* records, Row begin, Row end) {
    // A local copy of a field's offset stays in a register.
    using Selector = std::remove_reference_t<decltype(key_function<kInput>())>;
    std::conditional_t<kSelectsOneField<Selector>, Selector, Selector&> key_of = key_function<kInput>();
    const KeyHash* const hashes = batch.columns.hashes.data();
    const Millis* const times = batch.columns.timestamps.data();
    const Millis* const own = batch.columns.own_watermarks.empty() ? nullptr : batch.columns.own_watermarks.data();
    const Millis least = watermark();
    store_.template for_each_row<!has_timers()>(
        batch, begin, end, cursor_,
        [&](std::size_t row) -> decltype(auto) { return key_of(std::as_const(records[row])); },
        [&](Ref entry, const auto& key, std::size_t row) __attribute__((always_inline)) {
          derived().look_ahead(hashes, row);
          RecordInfo<kInput> info;
          if constexpr (has_timers()) info = {times[row], own != nullptr ? std::max(own[row], least) : least};
          derived().on_row(entry, key, hashes[row], records[row], info);
        });
  }

  void follow_watermark() {
    derived().on_watermark();
    fire_timers(TimeDomain::event, watermark());
  }

  void fire_timers(TimeDomain domain, Millis now) {
    store_.for_each_due(domain, now, [&](Ref entry, Millis time) {
      derived().on_timer(entry, time, domain);
      if (!store_.timers[domain].time_of(entry.id) && derived().is_unused(entry)) store_.release(entry.id);
    });
  }

  /// Fires the processing-time timers that are due, and asks to be woken for the next.
  void follow_clock() {
    if constexpr (has_timers()) {
      const TimerQueue& queue = store_.timers[TimeDomain::processing];
      store_.timers.forget_processing_time();
      if (queue.next_time()) fire_timers(TimeDomain::processing, store_.timers.processing_time(this->context_));
      if (const std::optional<Millis> next = queue.next_time()) this->context_.wake_at_processing_time(*next);
      erase_unused();
    }
  }

  void erase_unused() {
    if constexpr (has_timers()) store_.erase_unused([this](Ref entry) { return derived().is_unused(entry); });
  }

  KeyOf key_of_;
};

}  // namespace millrace::detail
