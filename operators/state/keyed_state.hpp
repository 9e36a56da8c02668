#pragma once

#include <millrace/engine/runtime/operator.hpp>
#include <millrace/operators/state/saved_columns.hpp>
#include <millrace/operators/state/state_column.hpp>
#include <millrace/operators/time/agenda.hpp>
#include <millrace/operators/time/timer_chains.hpp>
#include <millrace/operators/time/timer_set.hpp>

#include <array>
#include <memory>
#include <typeinfo>

namespace millrace::detail {

/// The states and timers of one instance of a keyed process function. Its operator owns the keys, and says which is
/// current. A key gets a place only when something is written for it, and loses it when nothing is left.
class KeyedState {
 public:
  KeyedState(OperatorContext& context, bool has_on_timer);
  virtual ~KeyedState() = default;

  /// The state of that name, which is made on first use. Throws Error if it has another type or Ttl.
  template <class Column>
  Column& column(std::string_view name, const std::optional<Ttl>& ttl) {
    StateColumn* const found = find_column(name, typeid(Column));
    if (found == nullptr) return static_cast<Column&>(add_column(std::make_unique<Column>(*this, name, ttl)));
    if (ttl && found->ttl != ttl) [[unlikely]]
      throw_other_ttl(*found, ttl);
    return static_cast<Column&>(*found);
  }

  KeyPlace place() const { return place_; }
  KeyPlace place_to_write() { return place_ != 0 ? place_ : make_place(); }

  /// Call it whenever one of the current key's values has become empty, or has stopped being so.
  void count_value(bool filled) {
    if (filled) {
      ++values_[place_];
    } else {
      --values_[place_];
    }
    may_be_unused_ = true;
  }

  /// When a value that is written now expires. The key is called then.
  Millis book_expiry(const Ttl& ttl);

  void set_timer(TimeDomain domain, Millis time) {
    if (!has_on_timer_ || (domain == TimeDomain::event && !has_event_time_)) [[unlikely]]
      throw_no_timers();
    Timers& own = timers_of(place_to_write(), domain);
    chains_.note(own.timers, time);
    own.timers.insert(time);
    book(domain, own, time);
  }

  void delete_timer(TimeDomain domain, Millis time) {
    if (place_ != 0) timers_of(place_, domain).timers.erase(time);
  }

  Millis watermark() const { return watermark_; }
  void pin(const char* reason) { context_.counters().pinned = reason; }

  /// Throws Error unless the function is handling a broadcast record, or none.
  void require_broadcast_side() const;

 protected:
  enum class Scope : std::uint8_t { none, key, broadcast };

  /// Puts the current key in the table.
  virtual KeyPlace add_key() = 0;
  virtual void remove_key(KeyPlace place) = 0;

  /// Makes the key at `place` the current one, which is about to change.
  virtual void select_key(KeyPlace place) = 0;
  virtual void on_timer(TimeDomain domain, Millis time) = 0;

  // The rest let the state be saved by code that does not know the type of key.
  virtual Schema key_schema() const = 0;
  virtual KeyHash hash_at(KeyPlace place) const = 0;
  virtual const void* key_at(KeyPlace place) const = 0;
  virtual void encode_key(KeyPlace place, Encoder& out) const = 0;

  /// Each returns the key's place, having added it if need be, or 0 if it is another subtask's.
  virtual KeyPlace decode_key(Decoder& in, const Restored& restored) = 0;
  virtual KeyPlace copy_key(KeyHash hash, const void* key) = 0;

  /// See KeyedTable.
  virtual void scan_keys(Snapshot& snapshot, std::function<void(KeyPlace)> visit) = 0;
  virtual void finish_scan() = 0;
  virtual void reserve_keys(std::size_t keys) = 0;

  /// Call it after the function has handled the current key.
  void release_key() {
    if (may_be_unused_) [[unlikely]]
      release_if_unused();
  }

  void advance_watermark(Millis watermark);

  /// Fires every event-time timer, and warns of any processing-time ones, which will never fire.
  void end_input();

  /// Fires the processing-time timers that are due, and asks to be woken for the next.
  void follow_clock();

  std::size_t bytes(std::size_t samples) const;
  void save_state(Snapshot& snapshot);
  void restore_state(const Restored& restored);

  template <class K>
  static StateSpec state_keyed_by() {
    return SavedColumns::state_spec(schema_of<std::pair<K, Timers>>);
  }

  OperatorContext& context_;
  Scope scope_ = Scope::none;
  KeyPlace place_ = 0;

 private:
  friend class SavedColumns;

  struct Timers {
    TimerSet timers;
    Booking booking;
    KeyPlace place = 0;

    MILLRACE_SAVED_FIELDS(Timers, timers, booking)

    friend std::size_t owned_bytes(const Timers& own) { return owned_bytes(own.timers); }
  };

  struct Domain {
    Places<Timers> keys;
    Agenda agenda;
  };

  Domain& of(TimeDomain domain) { return domains_[static_cast<std::size_t>(domain)]; }

  Timers& timers_of(KeyPlace place, TimeDomain domain) {
    of(domain).keys.reach(place);
    return of(domain).keys[place];
  }

  void book(TimeDomain domain, Millis time) { book(domain, timers_of(place_, domain), time); }

  /// `own` is the current key's.
  void book(TimeDomain domain, Timers& own, Millis time) {
    own.place = place_;
    of(domain).agenda.book(own.booking, time, &own);
  }

  StateColumn* find_column(std::string_view name, const std::type_info& type) const;
  StateColumn& add_column(std::unique_ptr<StateColumn> column);
  KeyPlace make_place();
  void make_room_for(KeyPlace place);
  void release_if_unused();
  void run_agenda(TimeDomain domain, Millis now);
  void call_key(TimeDomain domain, Timers& own, Millis time);
  [[noreturn]] void throw_no_timers() const;
  [[noreturn]] static void throw_other_ttl(const StateColumn& column, const std::optional<Ttl>& ttl);

  const Cursor& cursor_ = context_.cursor();
  bool has_on_timer_;
  bool has_event_time_;
  bool may_be_unused_ = false;
  bool is_behind_ = false;
  Millis watermark_ = kStartOfTime;
  std::optional<Millis> clock_;  // Read once for each batch.
  std::vector<std::unique_ptr<StateColumn>> columns_;
  Places<std::uint32_t> values_;  // How many of its values are not empty.
  std::array<Domain, 2> domains_;
  TimerChains chains_;

  SavedColumns saved_{*this};
};

}  // namespace millrace::detail
