#pragma once

#include <millrace/operators/state/cells.hpp>
#include <millrace/operators/state/keyed_store.hpp>
#include <millrace/operators/state/state_column.hpp>
#include <millrace/operators/time/timer_chains.hpp>

#include <typeinfo>

namespace millrace::detail {

template <class Cell>
class CellColumn;

/// The named states and the timers of one instance of a keyed process function. Each is a column beside the operator's
/// KeyedStore. A key enters the store only when something is written for it, and leaves when nothing is left.
class KeyedState {
 public:
  KeyedState(OperatorContext& context, KeyedStoreBase& store, SchemaOf key_schema, bool has_on_timer);
  virtual ~KeyedState() = default;

  /// The state of that name, which is made on first use. Throws Error if it has another type or Ttl.
  template <class Column>
  Column& column(std::string_view name, const std::optional<Ttl>& ttl) {
    StateColumn* const found = find_column(name);
    if (found == nullptr) return static_cast<Column&>(add_column(std::make_unique<Column>(*this, name, ttl)));
    if (typeid(*found) != typeid(Column) || (ttl && found->ttl != ttl)) [[unlikely]]
      throw_conflict(*found, typeid(Column), ttl);
    return static_cast<Column&>(*found);
  }

  /// The current key, which is kNoKey if it is not in the store. key_to_write() puts it there.
  KeyId key() const { return key_; }
  KeyId key_to_write() { return key_ != kNoKey ? key_ : admit_key(); }
  void release(KeyId key) { keys_.release(key); }

  /// When a value that is written now expires.
  [[gnu::always_inline]] Millis expiry_from_now(const Ttl& ttl) {
    const Millis now = ttl.domain == TimeDomain::event ? std::max(time_, current_watermark())
                                                       : keys_.timers.processing_time(operator_);
    return shifted(now, ttl.lifetime.count());
  }

  /// Has attend() called for the current key at `time` or before.
  void wake_current_key(Millis time, TimeDomain domain) { keys_.timers[domain].set(key_, time); }

  void register_timer(TimeDomain domain, Millis time);
  void delete_timer(TimeDomain domain, Millis time);

  Millis current_watermark() const { return keys_.timers.watermark(); }
  /// For a column whose values are searched, and so are slow to read even from the cache.
  void always_prefetch() { prefetches_above_ = 0; }
  void pin(const char* reason) { operator_.counters().pinned = reason; }

  /// Throws Error unless the function is handling a broadcast record, or none.
  void require_broadcast_side() const;

 protected:
  enum class Scope : std::uint8_t { none, key, broadcast };

  /// Says what the function is about to handle. `time` is that of the record or the timer.
  void select(Scope scope, KeyId key = kNoKey, Millis time = kStartOfTime) {
    scope_ = scope;
    key_ = key;
    time_ = time;
  }

  /// Does what the key's timer in the store was set for: calls the function's timer, if it has one for this time, and
  /// lets values expire.
  void attend(KeyId key, Millis time, TimeDomain domain);
  bool has_values(KeyId key) const;
  void warn_of_unfired_timers() const;
  std::size_t column_bytes(std::size_t samples) const;

  /// Asks the cache for the values of the next rows' keys. Call it for every kPrefetchRows-th row, if prefetches().
  void prefetch_columns(const KeyHash* hashes) const;
  bool prefetches() const { return keys_.highest_id() > prefetches_above_; }
  static constexpr std::size_t kPrefetchRows = KeyedStoreBase::kLead / 2;

  static StateSpec spec_of_timers(SchemaOf key_and_cell);
  void save_columns(Snapshot& snapshot);
  void restore_columns(const Restored& restored);

  // These need the type of key or of function.
  virtual KeyId insert_current_key() = 0;
  virtual void call_on_timer(KeyId key, Millis time, TimeDomain domain) = 0;
  virtual void save_value(KeyId key, const StateColumn& column, KeyedWriter& out) const = 0;

  /// Reads a key and returns its id, having inserted it if need be, or kNoKey if it is another subtask's.
  virtual KeyId restore_key(Decoder& in, bool lent, const Restored& restored) = 0;

  const bool has_event_time_;

 private:
  using Columns = std::vector<std::unique_ptr<StateColumn>>;

  /// Null if there is none. The two columns of timers are found only with `is_timers`, so a state may have their name.
  StateColumn* find_column(std::string_view name, bool is_timers = false) const;
  StateColumn& add_column(std::unique_ptr<StateColumn> column);
  KeyId admit_key();
  void expire(StateColumn& column, KeyId key, Millis now, TimeDomain domain);
  [[noreturn]] static void throw_conflict(const StateColumn& column, const std::type_info& type,
                                          const std::optional<Ttl>& ttl);

  Section saved_section(const StateColumn& column) const;
  void require_fit(const Section& saved, const StateColumn& column) const;
  void restore_column(const Restored& restored, const Section& saved, StateColumn& column);
  void claim_saved(StateColumn& column);

  OperatorContext& operator_;
  KeyedStoreBase& keys_;
  KeyId key_ = kNoKey;
  Scope scope_ = Scope::none;
  bool has_on_timer_;
  Millis time_ = kStartOfTime;
  SchemaOf key_schema_;
  KeyId prefetches_above_ = 4096;  // Fewer keys stay in the cache.
  Columns columns_;
  std::array<CellColumn<TimerCell>*, 2> timers_{};     // By domain. They are among the columns.
  std::array<std::vector<StateColumn*>, 2> expiring_;  // By domain: the columns that have a Ttl.
  TimerChains chains_;

  /// Restored states that the function has not named yet. Their types are unknown, so they are kept as bytes.
  Columns unclaimed_;
  std::string saved_id_;
};

}  // namespace millrace::detail
