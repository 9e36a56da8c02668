#include <millrace/operators/state/saved_columns.hpp>

#include <millrace/engine/serialization/schema_change.hpp>
#include <millrace/operators/state/keyed_state.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

using Role = Section::Role;
using Models = std::vector<const StateColumn*>;

constexpr std::array kDomains{TimeDomain::event, TimeDomain::processing};

const char* timers_name(TimeDomain domain) {
  return domain == TimeDomain::event ? "event-time timers" : "processing-time timers";
}

}  // namespace

Section section_of(const StateColumn& column, bool keyed, Schema schema) {
  Section section{column.name, column.role, keyed, std::move(schema)};
  if (column.ttl)
    section.expiry = column.ttl->domain == TimeDomain::event ? "expiry in event time" : "expiry in processing time";
  return section;
}

StateSpec SavedColumns::state_spec(SchemaOf timers) {
  return {{{timers_name(TimeDomain::event), timers, true}, {timers_name(TimeDomain::processing), timers, true}}};
}

Section SavedColumns::with_key(Section section) const {
  if (section.keyed) section.schema = {.kind = Schema::Kind::tuple, .parts = {state_.key_schema(), section.schema}};
  return section;
}

StateColumn* SavedColumns::find(std::string_view name) const {
  const auto found = std::ranges::find(state_.columns_, name, &StateColumn::name);
  return found == state_.columns_.end() ? nullptr : found->get();
}

void SavedColumns::save(Snapshot& snapshot) {
  Models models;
  for (const auto& column : state_.columns_) {
    models.push_back(column.get());
    if (const auto* shared = dynamic_cast<const SharedColumn*>(column.get()))
      snapshot.put(shared->section(), shared->value(), [shared](Encoder& out) { shared->encode_value(out); });
  }
  // An heir needs each state's type, before its own function may have named it.
  if (snapshot.is_handover()) snapshot.put_made("models", std::move(models));
  for (const Waiting& waiting : waiting_) {
    if (!waiting.section.keyed) snapshot.put_encoded(waiting.section, waiting.values.front().second);
  }
  save_keyed(snapshot);
}

void SavedColumns::save_keyed(Snapshot& snapshot) {
  using Save = std::function<void(KeyPlace, KeyHash)>;
  std::vector<Save> saves;
  // `value_at(place)` gives null if there is nothing to save.
  const auto add = [&](KeyedWriter& out, auto value_at, auto encode_value) {
    saves.emplace_back([this, &out, value_at, encode_value](KeyPlace place, KeyHash hash) {
      const auto* const value = value_at(place);
      if (value == nullptr) return;
      out.add(hash, state_.key_at(place), value, [&](Encoder& bytes) {
        state_.encode_key(place, bytes);
        encode_value(value, bytes);
      });
    });
  };
  for (const TimeDomain domain : kDomains) {
    using Timers = KeyedState::Timers;
    const Places<Timers>& keys = state_.of(domain).keys;
    add(
        snapshot.keyed(with_key({timers_name(domain), Role::state, true, schema_of<Timers>()})),
        [&keys](KeyPlace place) {
          return place < keys.capacity() && keys[place].booking.time ? &keys[place] : nullptr;
        },
        [](const Timers* timers, Encoder& out) { encode(out, *timers); });
  }
  for (const auto& each : state_.columns_) {
    const auto* const column = dynamic_cast<const KeyedColumn*>(each.get());
    if (column == nullptr) continue;
    add(
        snapshot.keyed(with_key(column->section())), [column](KeyPlace place) { return column->value_at(place); },
        [column](const void* value, Encoder& out) { column->encode_value(value, out); });
  }
  for (const Waiting& waiting : waiting_) {
    if (!waiting.section.keyed) continue;
    const auto value_at = [&values = waiting.values](KeyPlace place) {
      const auto found = std::ranges::lower_bound(values, place, {}, [](const auto& entry) { return entry.first; });
      return found != values.end() && found->first == place ? &found->second : nullptr;
    };
    add(snapshot.keyed(waiting.section, true), value_at,
        [](const std::string* value, Encoder& out) { out.write(*value); });
  }
  state_.scan_keys(snapshot, [this, saves = std::move(saves)](KeyPlace place) {
    const KeyHash hash = state_.hash_at(place);
    for (const Save& save : saves) save(place, hash);
  });
}

void SavedColumns::restore(const Restored& restored) {
  id_ = restored.saved().id;
  for (const Models& models : restored.all<Models>("models")) {
    for (const StateColumn* model : models) {
      if (find(model->name) == nullptr) state_.add_column(model->blank(state_)).role = model->role;
    }
  }
  std::size_t keys = 0;
  for (const Section& section : restored.saved().sections)
    keys = std::max(keys, section.keyed ? restored.own_keys(section) : 0);
  state_.reserve_keys(keys);
  for (const Section& section : restored.saved().sections) {
    if (section.role < Role::declared || section.blocks.empty()) continue;
    if (StateColumn* const column = find(section.name)) {
      restore_column(restored, section, *column);
    } else if (section.role == Role::declared_later) {
      put_aside(restored, section);
    } else {
      restored.refuse(fmt::format("its function no longer has the state \"{}\"", section.name));
    }
  }
  for (const TimeDomain domain : kDomains) restore_timers(restored, domain);
}

void SavedColumns::read_keys(const Restored& restored, const Section& section, const Schema& wanted,
                             const std::function<void(KeyPlace, Decoder&)>& read) {
  restored.read(section, wanted, false, [&](Decoder& in, std::uint64_t values) {
    for (; values > 0; --values) {
      const auto hash = section.lent ? in.read_plain<KeyHash>() : 0;
      const KeyPlace place =
          section.lent ? state_.copy_key(hash, in.read_plain<const void*>()) : state_.decode_key(in, restored);
      state_.make_room_for(place);
      if (place != 0) {
        read(place, in);
      } else {
        SchemaCursor(wanted.parts[1]).take(in);
      }
    }
  });
}

void SavedColumns::restore_timers(const Restored& restored, TimeDomain domain) {
  using Timers = KeyedState::Timers;
  restored.for_each_section(timers_name(domain), Role::state, [&](const Section& section) {
    if (!section.blocks.empty() && domain == TimeDomain::event && !state_.has_event_time_)
      restored.refuse("it has timers in event time, which its input no longer has");
    read_keys(restored, section, with_key({.name = "", .keyed = true, .schema = schema_of<Timers>()}).schema,
              [&](KeyPlace place, Decoder& in) {
                Timers& own = state_.timers_of(place, domain);
                own = section.lent ? std::move(*in.read_plain<Timers*>()) : decode<Timers>(in);
                own.place = place;
                state_.of(domain).agenda.adopt(own.booking, &own);
              });
  });
}

void SavedColumns::require_fit(const Section& section, const StateColumn& column) const {
  const Section wanted = with_key(column.section());
  const auto refuse = [this](std::string_view difference) { throw StateMismatch(id_, difference); };
  const auto expiry = [](const Section& each) { return each.expiry.empty() ? "no expiry" : each.expiry; };
  if (section.keyed != wanted.keyed)
    refuse(fmt::format("\"{}\" has changed between keyed and broadcast state", column.name));
  if (section.expiry != wanted.expiry)
    refuse(fmt::format("\"{}\" had {}, and now has {}", column.name, expiry(section), expiry(wanted)));
  if (const std::optional<std::string> found = obstacle(section, wanted.schema)) refuse(*found);
}

void SavedColumns::restore_column(const Restored& restored, const Section& section, StateColumn& column) {
  require_fit(section, column);
  const Schema wanted = with_key(column.section()).schema;
  if (auto* const shared = dynamic_cast<SharedColumn*>(&column)) {
    Section first = section;
    first.blocks.resize(1);
    return restored.read(first, wanted, true, [&](Decoder& in, std::uint64_t /*values*/) {
      if (section.lent) {
        shared->copy_value(in.read_plain<const void*>());
      } else {
        shared->decode_value(in);
      }
    });
  }
  auto& keyed = static_cast<KeyedColumn&>(column);
  read_keys(restored, section, wanted, [&](KeyPlace place, Decoder& in) {
    if (section.lent) {
      keyed.move_value(place, in.read_plain<void*>());
    } else {
      keyed.decode_value(place, in);
    }
    ++state_.values_[place];
  });
}

void SavedColumns::put_aside(const Restored& restored, const Section& section) {
  Waiting& waiting = waiting_.emplace_back(Waiting{section});
  if (section.keyed) {
    read_keys(restored, section, section.schema, [&](KeyPlace place, Decoder& in) {
      waiting.values.emplace_back(place, SchemaCursor(section.schema.parts[1]).take(in));
      ++state_.values_[place];
    });
    std::ranges::sort(waiting.values);
  } else {
    waiting.section.blocks.resize(1);
    restored.read(waiting.section, section.schema, true,
                  [&](Decoder& in, std::uint64_t /*values*/) { waiting.values.emplace_back(0, in.rest()); });
  }
  waiting.section.blocks.clear();
}

void SavedColumns::claim(StateColumn& column) {
  const auto is_its = [&column](const Waiting& waiting) { return waiting.section.name == column.name; };
  if (std::ranges::none_of(waiting_, is_its)) return;
  state_.finish_scan();
  for (const Waiting& waiting : waiting_) {
    if (is_its(waiting)) take_over(waiting, column);
  }
  std::erase_if(waiting_, is_its);
}

void SavedColumns::take_over(const Waiting& waiting, StateColumn& column) {
  require_fit(waiting.section, column);
  const Schema& stored = waiting.section.keyed ? waiting.section.schema.parts[1] : waiting.section.schema;
  const Schema wanted = column.section().schema;
  const bool changed = stored != wanted;
  const KeyPlace current = state_.place_;
  for (const auto& [place, bytes] : waiting.values) {
    const std::string converted = changed ? convert(bytes, 1, stored, wanted) : bytes;
    Decoder in(converted);
    if (!waiting.section.keyed) return static_cast<SharedColumn&>(column).decode_value(in);
    static_cast<KeyedColumn&>(column).decode_value(place, in);
    if (!column.ttl) continue;
    // While it waited, the calls to let it expire came to nothing.
    state_.place_ = place;
    const Millis now = column.ttl->domain == TimeDomain::event ? state_.watermark_ : state_.context_.processing_time();
    state_.book(column.ttl->domain, column.expire(now).value_or(now));
  }
  state_.place_ = current;
}

std::size_t SavedColumns::bytes() const {
  std::size_t total = 0;
  for (const Waiting& waiting : waiting_) total += heap_bytes(waiting.values);
  return total;
}

}  // namespace millrace::detail
