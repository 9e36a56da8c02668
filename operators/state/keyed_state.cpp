#include <millrace/operators/state/keyed_state.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/time/saved_time.hpp>

#include <algorithm>

namespace millrace::detail {

KeyedState::KeyedState(OperatorContext& context, bool has_on_timer)
    : context_(context), has_on_timer_(has_on_timer), has_event_time_(context.input_has_event_time()) {
  context.set_keyed_state(*this);
  values_.reach(0);
}

StateColumn* KeyedState::find_column(std::string_view name, const std::type_info& type) const {
  for (const std::unique_ptr<StateColumn>& each : columns_) {
    StateColumn& column = *each;
    if (column.name != name) continue;
    if (typeid(column) != type) throw Error("two states of different types are named {}. Rename one.", excerpt(name));
    return &column;
  }
  return nullptr;
}

StateColumn& KeyedState::add_column(std::unique_ptr<StateColumn> column) {
  if (column->ttl) checked_span(column->ttl->lifetime, 1, "the lifetime of state");
  if (column->ttl && column->ttl->domain == TimeDomain::event && !has_event_time_) {
    throw Error("state {} expires in event time, but the input has none. Call with_event_time() before key_by().",
                excerpt(column->name));
  }
  if (context_.stores_checkpoints()) require_savable(column->section().schema);
  if (scope_ != Scope::none) column->role = Section::Role::declared_later;
  column->reach(static_cast<KeyPlace>(values_.capacity() - 1));
  saved_.claim(*column);
  return *columns_.emplace_back(std::move(column));
}

KeyPlace KeyedState::make_place() {
  if (scope_ != Scope::key)
    throw Error(
        "keyed state and timers need a key, and open(), close() and broadcast records have none. Use them for a keyed "
        "record.");
  place_ = add_key();
  make_room_for(place_);
  may_be_unused_ = true;
  return place_;
}

void KeyedState::make_room_for(KeyPlace place) {
  if (place < values_.capacity()) return;
  values_.reach(place);
  for (const auto& column : columns_) column->reach(static_cast<KeyPlace>(values_.capacity() - 1));
}

void KeyedState::save_state(Snapshot& snapshot) {
  save_watermark(snapshot, watermark_);
  saved_.save(snapshot);
}

void KeyedState::restore_state(const Restored& restored) {
  watermark_ = restore_watermark(restored);
  is_behind_ = were_watermarks_uneven(restored);
  saved_.restore(restored);
}

void KeyedState::release_if_unused() {
  may_be_unused_ = false;
  const auto booked = [this](const Domain& domain) {
    return place_ < domain.keys.capacity() && domain.keys[place_].booking.tickets > 0;
  };
  if (place_ != 0 && values_[place_] == 0 && std::ranges::none_of(domains_, booked))
    remove_key(std::exchange(place_, 0));
}

Millis KeyedState::book_expiry(const Ttl& ttl) {
  Millis now = 0;
  if (ttl.domain == TimeDomain::event) {
    now = std::max(cursor_.metadata_of(cursor_.row).timestamp, watermark_);
  } else {
    now = clock_ ? *clock_ : clock_.emplace(context_.processing_time());
  }
  const Millis expiry = shifted(now, ttl.lifetime.count());
  book(ttl.domain, expiry);
  return expiry;
}

void KeyedState::advance_watermark(Millis watermark) {
  if (watermark <= watermark_ && !std::exchange(is_behind_, false)) return;
  watermark_ = std::max(watermark_, watermark);
  run_agenda(TimeDomain::event, watermark_);
}

void KeyedState::end_input() {
  watermark_ = kEndOfTime;
  run_agenda(TimeDomain::event, kEndOfTime);
  const Places<Timers>& keys = of(TimeDomain::processing).keys;
  std::size_t waiting = 0;
  for (KeyPlace place = 0; place < keys.capacity(); ++place) waiting += keys[place].timers.first() ? 1 : 0;
  if (waiting == 0) return;
  context_.logger().warning(
      "the input has ended with processing-time timers set for {} keys, which do not fire. Event-time timers would.",
      waiting);
}

void KeyedState::follow_clock() {
  const Agenda& agenda = of(TimeDomain::processing).agenda;
  clock_.reset();
  if (agenda.next_time()) run_agenda(TimeDomain::processing, clock_.emplace(context_.processing_time()));
  if (const std::optional<Millis> next = agenda.next_time()) context_.wake_at_processing_time(*next);
}

void KeyedState::run_agenda(TimeDomain domain, Millis now) {
  for (Agenda& agenda = of(domain).agenda; agenda.has_call_by(now);) {
    Timers& own = *static_cast<Timers*>(agenda.next_owner());
    select_key(own.place);
    const Agenda::Call call = agenda.pop();
    if (call.due) call_key(domain, own, call.time);
    release_if_unused();
  }
  chains_.leave();
  scope_ = Scope::none;
  place_ = 0;
}

void KeyedState::call_key(TimeDomain domain, Timers& own, Millis time) {
  if (own.timers.first() == time) {
    own.timers.erase(time);
    chains_.enter(own.timers, time, domain == TimeDomain::event && watermark_ == kEndOfTime);
    on_timer(domain, time);
  }
  if (own.timers.first()) book(domain, own, *own.timers.first());
  for (const auto& column : columns_) {
    if (!column->ttl || column->ttl->domain != domain) continue;
    if (const std::optional<Millis> next = column->expire(time)) book(domain, own, *next);
  }
}

std::size_t KeyedState::bytes(std::size_t samples) const {
  std::size_t total = values_.bytes(samples) + saved_.bytes();
  for (const auto& column : columns_) total += column->bytes(samples);
  for (const Domain& domain : domains_) total += domain.keys.bytes(samples) + domain.agenda.bytes();
  return total;
}

void KeyedState::require_broadcast_side() const {
  if (scope_ == Scope::key)
    throw Error("broadcast state must be the same in every subtask. Change it only for a broadcast record.");
}

void KeyedState::throw_no_timers() const {
  if (!has_on_timer_)
    throw Error("a timer is set, but the function has no member on_timer(timestamp, context). Add one.");
  throw Error("an event-time timer is set, but the input has no event time. Call with_event_time() before key_by().");
}

void KeyedState::throw_other_ttl(const StateColumn& column, const std::optional<Ttl>& ttl) {
  const auto in_words = [](const std::optional<Ttl>& each) -> std::string {
    if (!each) return "no Ttl";
    return fmt::format("a Ttl of {} ms in {} time", each->lifetime.count(),
                       each->domain == TimeDomain::event ? "event" : "processing");
  };
  throw Error("state {} has {}, and another handle of that name has {}. Give both the same Ttl, or rename one.",
              excerpt(column.name), in_words(column.ttl), in_words(ttl));
}

}  // namespace millrace::detail
