// How KeyedState saves and restores its columns, each as a section of its own.

#include <millrace/engine/serialization/schema_change.hpp>
#include <millrace/operators/state/columns.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

using Models = std::vector<const StateColumn*>;

/// A restored state whose type is not known yet. Its values are their bytes, and are saved again as they are.
class EncodedColumn final : public StateColumn {
 public:
  explicit EncodedColumn(const Section& saved)
      : StateColumn(
            {saved.name, saved.role, saved.keyed, saved.keyed ? saved.schema.parts.at(1) : saved.schema, saved.expiry},
            std::nullopt) {}

  std::size_t bytes(std::size_t samples) const override { return values_.bytes(samples); }
  std::unique_ptr<StateColumn> blank(KeyedState& /*state*/) const override { return nullptr; }
  const void* value_of(KeyId key) const override { return values_[key] ? &*values_[key] : nullptr; }
  void encode_value(const void* value, Encoder& out) const override {
    out.write(*static_cast<const std::string*>(value));
  }
  void restore_value(KeyId key, Decoder& in, bool /*lent*/) override {
    values_.to_write(key) = SchemaCursor(section.schema).take(in);
  }

 private:
  PerKey<std::optional<std::string>> values_;
};

}  // namespace

Section KeyedState::saved_section(const StateColumn& column) const {
  Section section = column.section;
  if (section.keyed) section.schema = {.kind = Schema::Kind::tuple, .parts = {key_schema_(), column.section.schema}};
  return section;
}

void KeyedState::save_columns(Snapshot& snapshot) {
  std::vector<std::pair<const StateColumn*, KeyedWriter*>> writers;
  Models models;
  for (const auto& column : columns_) {
    const void* const whole = column->value_of(kNoKey);
    models.push_back(column.get());
    if (column->section.keyed) {
      writers.emplace_back(column.get(), &snapshot.keyed(saved_section(*column)));
    } else {
      snapshot.put(column->section, whole, [&](Encoder& out) { column->encode_value(whole, out); });
    }
  }
  // An heir needs each state's type, before its own function may have named it.
  if (snapshot.is_handover()) snapshot.put_made("models", std::move(models));
  for (const auto& column : unclaimed_) {
    if (column->section.keyed) {
      writers.emplace_back(column.get(), &snapshot.keyed(saved_section(*column), true));
    } else {
      snapshot.put_encoded(column->section, *static_cast<const std::string*>(column->value_of(kNoKey)));
    }
  }
  keys_.scan(snapshot, [this, writers = std::move(writers)](std::span<const KeyId> keys) {
    for (const auto& [column, out] : writers) {
      for (const KeyId key : keys) save_value(key, *column, *out);
    }
  });
}

void KeyedState::restore_columns(const Restored& restored) {
  using enum Section::Role;
  saved_id_ = restored.saved().id;
  for (const Models& models : restored.all<Models>("models")) {
    for (const StateColumn* model : models) {
      if (model->section.role != state && find_column(model->section.name) == nullptr)
        add_column(model->blank(*this)).section.role = model->section.role;
    }
  }
  std::size_t keys = 0;
  for (const Section& saved : restored.saved().sections)
    keys = std::max(keys, saved.keyed ? restored.own_keys(saved) : 0);
  keys_.reserve(keys);
  for (const Section& saved : restored.saved().sections) {
    if ((saved.role < declared && !saved.keyed) || saved.blocks.empty()) continue;
    StateColumn* column = find_column(saved.name, saved.role == state);
    if (column == timers_[std::to_underlying(TimeDomain::event)] && !has_event_time_)
      restored.refuse("it has timers in event time, which its input no longer has");
    if (column == nullptr && saved.role != declared_later)
      restored.refuse(fmt::format("its function no longer has the state \"{}\"", saved.name));
    if (column == nullptr) column = unclaimed_.emplace_back(std::make_unique<EncodedColumn>(saved)).get();
    restore_column(restored, saved, *column);
  }
}

void KeyedState::require_fit(const Section& saved, const StateColumn& column) const {
  const Section wanted = saved_section(column);
  const auto refuse = [this](std::string_view difference) { throw StateMismatch(saved_id_, difference); };
  const auto expiry = [](const Section& each) { return each.expiry.empty() ? "no expiry" : each.expiry; };
  if (saved.keyed != wanted.keyed)
    refuse(fmt::format("\"{}\" has changed between keyed and broadcast state", saved.name));
  if (saved.expiry != wanted.expiry)
    refuse(fmt::format("\"{}\" had {}, and now has {}", saved.name, expiry(saved), expiry(wanted)));
  if (const std::optional<std::string> found = obstacle(saved, wanted.schema)) refuse(*found);
}

void KeyedState::restore_column(const Restored& restored, const Section& saved, StateColumn& column) {
  require_fit(saved, column);
  const Schema wanted = saved_section(column).schema;
  if (!saved.keyed) {
    Section first = saved;  // Every subtask saved the same.
    first.blocks.resize(1);
    return restored.read(first, wanted, true,
                         [&](Decoder& in, std::uint64_t /*values*/) { column.restore_value(kNoKey, in, saved.lent); });
  }
  const TimeDomain of_timers = &column == timers_.front() ? TimeDomain::event : TimeDomain::processing;
  const bool sets_timers = column.ttl || saved.role == Section::Role::state;
  restored.read(saved, wanted, false, [&](Decoder& in, std::uint64_t values) {
    for (; values > 0; --values) {
      const KeyId key = restore_key(in, saved.lent, restored);
      if (key == kNoKey) {
        SchemaCursor(column.section.schema).take(in);
        continue;
      }
      column.restore_value(key, in, saved.lent);
      if (sets_timers) expire(column, key, kStartOfTime, column.ttl ? column.ttl->domain : of_timers);
    }
  });
}

/// Fills a column that has just been named, from what was restored under its name.
void KeyedState::claim_saved(StateColumn& column) {
  const auto is_its = [&column](const auto& saved) { return saved->section.name == column.section.name; };
  for (const auto& saved : unclaimed_) {
    if (!is_its(saved)) continue;
    keys_.finish_scan();
    require_fit(saved_section(*saved), column);
    const Schema& stored = saved->section.schema;
    const bool has_changed = stored != column.section.schema;
    for (KeyId key = kNoKey; key <= keys_.highest_id(); ++key) {
      const auto* const bytes = static_cast<const std::string*>(saved->value_of(key));
      if (bytes == nullptr) continue;
      const std::string converted = has_changed ? convert(*bytes, 1, stored, column.section.schema) : *bytes;
      Decoder in(converted);
      column.restore_value(key, in, false);
      if (!column.ttl) continue;
      const bool by_clock = column.ttl->domain == TimeDomain::processing;
      expire(column, key, by_clock ? operator_.processing_time() : current_watermark(), column.ttl->domain);
    }
  }
  std::erase_if(unclaimed_, is_its);
}

}  // namespace millrace::detail
