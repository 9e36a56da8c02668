#pragma once

#include <millrace/operators/basic/collector.hpp>
#include <millrace/operators/keyed/keyed_operator.hpp>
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
  Timestamp current_watermark() const { return detail::to_timestamp(state_.current_watermark()); }

  /// In on_timer(): which kind of timer has fired.
  TimeDomain time_domain() const { return domain_; }

  /// It fires when the watermark reaches `time`, or with the next watermark if that has happened.
  void register_event_time_timer(Timestamp time) { state_.register_timer(TimeDomain::event, detail::to_millis(time)); }
  void delete_event_time_timer(Timestamp time) { state_.delete_timer(TimeDomain::event, detail::to_millis(time)); }
  void register_processing_time_timer(Timestamp time) {
    state_.register_timer(TimeDomain::processing, detail::to_millis(time));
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

/// Calls a process function for each record and timer. Its values are in the columns of KeyedState, and not in the
/// store's entries.
template <class K, class In, class KeyOf, class Out, class F>
class KeyedProcess final : public KeyedOperator<KeyedProcess<K, In, KeyOf, Out, F>, F, K, std::monostate, In, KeyOf>,
                           private KeyedState {
  using Base = KeyedOperator<KeyedProcess, F, K, std::monostate, In, KeyOf>;
  using Base::store_;
  using typename Base::Ref;

 public:
  KeyedProcess(OperatorContext& context, const auto& make, KeyOf key_of)
      : Base(context, make, std::move(key_of)),
        KeyedState(context, store_, schema_of<K>, HasOnTimer<F, K, Out>),
        out_(context, *this) {}

  /// Timers must also fire while the source waits, so a function that has them is not chained to it.
  static Node process_node() {
    constexpr bool kHasTimers = HasOnTimer<F, K, Out>;
    static_assert(kHasTimers || !HasMemberOnTimer<F>,
                  "A function's on_timer() must be public, and take a millrace::Timestamp and a "
                  "millrace::KeyedProcessContext<Key, Out>&.");
    return {.kind = "process",
            .starts_stage = kHasTimers,
            .time = {.reads = true, .handles_ticks = true, .sees_every_watermark = kHasTimers}};
  }

  static StateSpec state_spec(const auto& /*given*/, const KeyOf& key_of) {
    StateSpec spec = spec_of_timers(schema_of<std::pair<K, TimerCell>>);
    spec.settings["key"] = fields_chosen_by<In>(key_of);
    return spec;
  }

  void finish() override {
    Base::finish();
    warn_of_unfired_timers();
  }

  void close() override {
    select(Scope::none);
    Base::close();
  }

  std::size_t state_bytes(std::size_t samples) const override {
    return Base::state_bytes(samples) + column_bytes(samples);
  }

  template <std::size_t kInput>
  [[gnu::always_inline]] void on_row(Ref entry, const auto& key, const KeyHash& /*hash*/, auto& record,
                                     RecordInfo<kInput> info) {
    select(Scope::key, entry.id, info.time);
    // The function may move from the record, so a new key is copied.
    out_.key_ = entry ? &entry->key : &new_key_.emplace(key);
    consume_from<In, kInput>(this->function_, record, out_);
  }

  void look_ahead(const KeyHash* hashes, std::size_t row) {
    if (row % kPrefetchRows == 0 && prefetches()) prefetch_columns(hashes + row);
  }

  void on_broadcast(auto& record) {
    select(Scope::broadcast);
    out_.key_ = nullptr;
    consume_from<In, 1>(this->function_, record, out_);
  }

  void on_timer(Ref entry, Millis time, TimeDomain domain) { attend(entry.id, time, domain); }
  bool is_unused(Ref entry) const { return !has_values(entry.id); }
  void save_entries(Snapshot& snapshot) { save_columns(snapshot); }
  void restore_entries(const Restored& restored) { restore_columns(restored); }

 private:
  KeyId insert(KeyHash hash, const K& key) {
    return store_.insert(hash, key, [] { return std::monostate(); }).id;
  }

  KeyId insert_current_key() override { return insert(hash_key(*out_.key_), *out_.key_); }

  void call_on_timer([[maybe_unused]] KeyId key, [[maybe_unused]] Millis time,
                     [[maybe_unused]] TimeDomain domain) override {
    if constexpr (HasOnTimer<F, K, Out>) {
      // What a processing-time timer emits is just in time for any window downstream.
      const Millis on_time = has_event_time_ ? shifted(this->watermark(), 1) : kStartOfTime;
      const Millis event_time = domain == TimeDomain::event ? time : on_time;
      const Ref entry = store_.change(key);
      select(Scope::key, key, event_time);
      this->emit_as(entry, event_time);
      out_.key_ = &entry->key;
      out_.domain_ = domain;
      this->function_.on_timer(to_timestamp(time), out_);
    }
  }

  void save_value(KeyId key, const StateColumn& column, KeyedWriter& out) const override {
    if (const void* const value = column.value_of(key))
      out.add_erased(store_.read(key).key, value, [&](Encoder& bytes) { column.encode_value(value, bytes); });
  }

  KeyId restore_key(Decoder& in, bool lent, const Restored& restored) override {
    if (lent) in.read_plain<KeyHash>();
    const K key = lent ? K(*in.read_plain<const K*>()) : decode<K>(in);
    const KeyHash hash = hash_key(key);
    if (!restored.owns(hash)) return kNoKey;
    const KeyId known = store_.find(hash, key);
    return known != kNoKey ? known : insert(hash, key);
  }

  KeyedProcessContext<K, Out> out_;
  std::optional<K> new_key_;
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
