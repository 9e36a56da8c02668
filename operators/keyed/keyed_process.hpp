#pragma once

#include <millrace/operators/basic/collector.hpp>
#include <millrace/operators/basic/field.hpp>
#include <millrace/operators/basic/function.hpp>
#include <millrace/operators/state/keyed_table.hpp>
#include <millrace/operators/state/states.hpp>

namespace millrace {
namespace detail {

template <class K, class In, class KeyOf, class Out, class F>
class KeyedProcess;

}  // namespace detail

/// A keyed process function's collector, which also has the current key, its timers, and the time.
///
/// A key has at most one timer for each time and domain. Timers call the function's `on_timer(timestamp, context)`, in
/// the order of their times. The end of the input fires all event-time timers, and no processing-time ones. A timer
/// that would set itself again for ever fails the job.
template <class K, class T>
class KeyedProcessContext : public ProcessContext<T> {
 public:
  KeyedProcessContext(detail::OperatorContext& context, detail::KeyedState& state)
      : ProcessContext<T>(context), state_(state) {}

  /// Of the record or the timer in hand. It is valid for this call. Throws Error on a broadcast record.
  const K& key() const {
    if (key_ == nullptr) [[unlikely]]
      throw Error("key() is asked of a broadcast record, which has none.");
    return *key_;
  }

  /// Timestamp::min() before the first.
  Timestamp current_watermark() const { return detail::to_timestamp(state_.watermark()); }

  /// In on_timer(): which kind of timer has fired.
  TimeDomain time_domain() const { return domain_; }

  /// It fires when the watermark reaches `time`, or with the next watermark if that has happened.
  void register_event_time_timer(Timestamp time) { state_.set_timer(TimeDomain::event, detail::to_millis(time)); }
  void delete_event_time_timer(Timestamp time) { state_.delete_timer(TimeDomain::event, detail::to_millis(time)); }
  void register_processing_time_timer(Timestamp time) {
    state_.set_timer(TimeDomain::processing, detail::to_millis(time));
  }
  void delete_processing_time_timer(Timestamp time) {
    state_.delete_timer(TimeDomain::processing, detail::to_millis(time));
  }

  /// For the state handles.
  detail::KeyedState* keyed_state() const { return &state_; }

 private:
  template <class, class, class, class, class>
  friend class detail::KeyedProcess;

  detail::KeyedState& state_;
  const K* key_ = nullptr;
  TimeDomain domain_ = TimeDomain::event;
};

namespace detail {

template <class F, class K, class Out>
concept HasOnTimer =
    requires(F& function, KeyedProcessContext<K, Out>& context) { function.on_timer(Timestamp(), context); };

template <class K, class In, class KeyOf, class Out, class F>
class KeyedProcess final : public FunctionOperator<F>, private KeyedState {
  using Entry = KeyedTable<K, KeyPlace>::Entry;
  using KeyedState::context_;

 public:
  template <class Make>
  KeyedProcess(OperatorContext& context, const Make& make, KeyOf key_of)
      : FunctionOperator<F>(context, make),
        KeyedState(context, HasOnTimer<F, K, Out>),
        key_of_(std::move(key_of)),
        out_(context, *this) {}

  void process(Batch& batch) override {
    follow_clock();
    for_each_stretch(
        batch, [&](Row begin, Row end) { process_rows(batch, begin, end); },
        [this](const Tick& tick) {
          if (tick.kind == Tick::Kind::watermark) advance_watermark(tick.value);
          context_.emit_tick(tick.kind, tick.value);
        });
    follow_clock();
  }

  void on_wake() override { follow_clock(); }
  void finish() override { end_input(); }
  std::size_t state_bytes(std::size_t samples) const override { return table_.bytes(samples) + bytes(samples); }
  TableSize table_size() const override { return table_.own_size(); }

  static StateSpec state_spec(const auto& /*given*/, const KeyOf& key_of) {
    StateSpec spec = state_keyed_by<K>();
    spec.settings["key"] = fields_chosen_by<In>(key_of);
    return spec;
  }
  void save(Snapshot& snapshot) override { save_state(snapshot); }
  void restore(const Restored& restored) override { restore_state(restored); }

 private:
  void process_rows(Batch& batch, Row begin, Row end) {
    In* const records = batch.storage<In>();
    const auto call = [&](std::size_t row) { consume(this->function_, records[row], out_); };
    if (is_broadcast(records[begin])) {
      scope_ = Scope::broadcast;
      out_.key_ = nullptr;
      context_.cursor().for_each(begin, end, call);
    } else {
      scope_ = Scope::key;
      std::conditional_t<kSelectsOneField<KeyOf>, KeyOf, KeyOf&> key_of = key_of_;
      table_.for_each_row(
          batch, begin, end, context_.cursor(),
          [&](std::size_t row) -> decltype(auto) { return key_of(std::as_const(records[row])); },
          [&](Entry& entry, std::size_t row) {
            place_ = entry.value;
            out_.key_ = &entry.key;
            call(row);
            release_key();
          },
          [&](const auto& key, KeyHash /*hash*/, std::size_t row) {
            const K owned(key);  // NOLINT(*-copy-initialization): the function may move from the record
            place_ = 0;
            out_.key_ = &owned;
            call(row);
            release_key();
          });
    }
    scope_ = Scope::none;
    place_ = 0;
  }

  /// A batch comes from one edge, so its first record speaks for all.
  static bool is_broadcast(const In& record) {
    if constexpr (requires { KeyOf::kSecondIsBroadcast; }) return record.index() == 1;
    return false;
  }

  KeyPlace add_key() override { return insert(hash_key(*out_.key_), *out_.key_); }

  KeyPlace insert(KeyHash hash, const K& key) {
    const KeyPlace place = table_.next_position();
    table_.insert(hash, key, [place] { return place; });
    return place;
  }

  Schema key_schema() const override { return schema_of<K>(); }
  KeyHash hash_at(KeyPlace place) const override { return hash_key(table_.at(place)->key); }
  const void* key_at(KeyPlace place) const override { return &table_.at(place)->key; }
  void encode_key(KeyPlace place, Encoder& out) const override { encode(out, table_.at(place)->key); }
  void finish_scan() override { table_.finish_scan(); }
  void reserve_keys(std::size_t keys) override { table_.reserve(keys); }

  void scan_keys(Snapshot& snapshot, std::function<void(KeyPlace)> visit) override {
    table_.scan(snapshot, [visit = std::move(visit)](const Entry& entry) { visit(entry.value); });
  }

  KeyPlace decode_key(Decoder& in, const Restored& restored) override {
    const K key = decode<K>(in);
    const KeyHash hash = hash_key(key);
    return restored.owns(hash) ? copy_key(hash, &key) : 0;
  }

  KeyPlace copy_key(KeyHash hash, const void* key) override {
    const Entry* const known = table_.find(hash, *static_cast<const K*>(key));
    return known != nullptr ? known->value : insert(hash, *static_cast<const K*>(key));
  }

  void remove_key(KeyPlace place) override { table_.erase(*table_.at(place)); }

  void select_key(KeyPlace place) override {
    scope_ = Scope::key;
    place_ = place;
    table_.before_changing(*table_.at(place));
    out_.key_ = &table_.at(place)->key;
  }

  void on_timer([[maybe_unused]] TimeDomain domain, [[maybe_unused]] Millis time) override {
    if constexpr (HasOnTimer<F, K, Out>) {
      // What a processing-time timer emits is just in time for any window downstream.
      const Millis on_time = context_.input_has_event_time() ? shifted(watermark(), 1) : kStartOfTime;
      context_.cursor().emit_as({hash_key(*out_.key_), domain == TimeDomain::event ? time : on_time});
      out_.domain_ = domain;
      this->function_.on_timer(to_timestamp(time), out_);
    }
  }

  KeyOf key_of_;
  KeyedProcessContext<K, Out> out_;
  KeyedTable<K, KeyPlace> table_;
};

/// Passes each key's first record.
struct FirstOfKey {
  void open(RuntimeContext& context) { seen = {context, "seen", ttl}; }

  template <class T>
  void operator()(T&& record, auto& context) const {
    if (!seen.empty()) return;
    seen.update(true);
    context.emit(std::forward<T>(record));
  }

  std::optional<Ttl> ttl;
  ValueState<bool> seen{};
};

}  // namespace detail
}  // namespace millrace
