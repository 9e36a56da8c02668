#include <millrace/operators/state/keyed_state.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/state/columns.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

/// By domain.
constexpr std::array kTimerSections{"event-time timers", "processing-time timers"};

}  // namespace

KeyedState::KeyedState(OperatorContext& context, KeyedStoreBase& store, SchemaOf key_schema, bool has_on_timer)
    : has_event_time_(context.input_has_event_time()),
      operator_(context),
      keys_(store),
      has_on_timer_(has_on_timer),
      key_schema_(key_schema) {
  context.set_keyed_state(*this);
  for (const char* name : kTimerSections) {
    auto column = std::make_unique<CellColumn<TimerCell>>(*this, name, std::nullopt);
    column->section.role = Section::Role::state;
    timers_[columns_.size()] = column.get();
    columns_.push_back(std::move(column));
  }
}

StateSpec KeyedState::spec_of_timers(SchemaOf key_and_cell) {
  return {{{kTimerSections[0], key_and_cell, true}, {kTimerSections[1], key_and_cell, true}}};
}

StateColumn* KeyedState::find_column(std::string_view name, bool is_timers) const {
  for (const auto& column : columns_) {
    if ((column->section.role == Section::Role::state) == is_timers && column->section.name == name)
      return column.get();
  }
  return nullptr;
}

StateColumn& KeyedState::add_column(std::unique_ptr<StateColumn> column) {
  if (const std::optional<Ttl>& ttl = column->ttl) {
    checked_span(ttl->lifetime, 1, "the lifetime of state");
    if (ttl->domain == TimeDomain::event && !has_event_time_) {
      throw Error("state {} expires in event time, but the input has none. Call with_event_time() before key_by().",
                  excerpt(column->section.name));
    }
    column->section.expiry = ttl->domain == TimeDomain::event ? "expiry in event time" : "expiry in processing time";
  }
  if (operator_.stores_checkpoints()) require_savable(column->section.schema);
  if (scope_ != Scope::none) column->section.role = Section::Role::declared_later;
  claim_saved(*column);
  if (column->ttl) expiring_[std::to_underlying(column->ttl->domain)].push_back(column.get());
  return *columns_.emplace_back(std::move(column));
}

KeyId KeyedState::admit_key() {
  if (scope_ != Scope::key)
    throw Error(
        "keyed state and timers need a key, and open(), close() and broadcast records have none. Use them for a keyed "
        "record.");
  return key_ = insert_current_key();
}

void KeyedState::prefetch_columns(const KeyHash* hashes) const {
  std::array<KeyId, 2 * kPrefetchRows> keys{};
  for (std::size_t row = 0; row < keys.size(); ++row) keys[row] = keys_.guess(hashes[kPrefetchRows + row]);
  for (const auto& column : std::span(columns_).subspan(has_on_timer_ ? 0 : timers_.size()))
    column->prefetch(std::span(keys).first(kPrefetchRows), std::span(keys).last(kPrefetchRows));
}

bool KeyedState::has_values(KeyId key) const {
  const auto has_value = [key](const auto& column) { return column->value_of(key) != nullptr; };
  return std::ranges::any_of(columns_, has_value) || std::ranges::any_of(unclaimed_, has_value);
}

void KeyedState::register_timer(TimeDomain domain, Millis time) {
  if (!has_on_timer_)
    throw Error("a timer is set, but the function has no member on_timer(timestamp, context). Add one.");
  if (domain == TimeDomain::event && !has_event_time_)
    throw Error("an event-time timer is set, but the input has no event time. Call with_event_time() before key_by().");
  TimerSet& timers = timers_[std::to_underlying(domain)]->cell_of(key_to_write()).timers;
  chains_.note(timers, time);
  timers.insert(time);
  wake_current_key(time, domain);
}

void KeyedState::delete_timer(TimeDomain domain, Millis time) {
  if (key_ != kNoKey) timers_[std::to_underlying(domain)]->cell_of(key_).timers.erase(time);
}

void KeyedState::attend(KeyId key, Millis time, TimeDomain domain) {
  if (has_on_timer_) {
    TimerSet& timers = timers_[std::to_underlying(domain)]->cell_of(key).timers;
    if (timers.first() == time) {
      timers.erase(time);
      chains_.enter(timers, time, domain == TimeDomain::event && current_watermark() == kEndOfTime);
      call_on_timer(key, time, domain);
      chains_.leave();
    }
    if (timers.first()) keys_.timers[domain].set(key, *timers.first());
  }
  for (StateColumn* column : expiring_[std::to_underlying(domain)]) expire(*column, key, time, domain);
}

void KeyedState::expire(StateColumn& column, KeyId key, Millis now, TimeDomain domain) {
  if (const std::optional<Millis> next = column.expire(key, now)) keys_.timers[domain].set(key, *next);
}

void KeyedState::warn_of_unfired_timers() const {
  const auto& timers = *timers_[std::to_underlying(TimeDomain::processing)];
  std::size_t waiting = 0;
  for (KeyId key = 1; key <= keys_.highest_id(); ++key) waiting += timers.value_of(key) != nullptr ? 1 : 0;
  if (waiting == 0) return;
  operator_.logger().warning(
      "the input has ended with processing-time timers set for {} keys, which do not fire. Event-time timers would.",
      waiting);
}

std::size_t KeyedState::column_bytes(std::size_t samples) const {
  std::size_t total = 0;
  for (const auto& column : columns_) total += column->bytes(samples);
  for (const auto& column : unclaimed_) total += column->bytes(samples);
  return total;
}

void KeyedState::require_broadcast_side() const {
  if (scope_ == Scope::key)
    throw Error("broadcast state must be the same in every subtask. Change it only for a broadcast record.");
}

void KeyedState::throw_conflict(const StateColumn& column, const std::type_info& type, const std::optional<Ttl>& ttl) {
  const std::string name = excerpt(column.section.name);
  if (typeid(column) != type) throw Error("two states of different types are named {}. Rename one.", name);
  const auto in_words = [](const std::optional<Ttl>& each) -> std::string {
    if (!each) return "no Ttl";
    return fmt::format("a Ttl of {} ms in {} time", each->lifetime.count(),
                       each->domain == TimeDomain::event ? "event" : "processing");
  };
  throw Error("state {} has {}, and another handle of that name has {}. Give both the same Ttl, or rename one.", name,
              in_words(column.ttl), in_words(ttl));
}

}  // namespace millrace::detail
