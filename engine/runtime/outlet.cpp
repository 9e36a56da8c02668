#include <millrace/engine/runtime/outlet.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/scope_exit.hpp>

#include <numeric>

namespace millrace::detail {

Outlet::Outlet(const RecordType& type, Row capacity, Cursor& cursor)
    : batch_(type, capacity, {}), origins_(capacity), cursor_(cursor) {}

void Outlet::set_up(const Settings& settings) {
  settings_ = settings;
  batch_.set_columns(settings.columns);
  receivers_.clear();
  copy_.reset();
}

void Outlet::pass(Batch& input) {
  unsent_ticks_ = {};
  if (!settings_.keeps_ticks) input.ticks.clear();
  first_origin_ = 0;
  send(input);
  first_origin_.reset();
}

void Outlet::flush() {
  if (batch_.empty()) return;
  // Also when a receiver throws: a user's function might catch that, and emit again.
  const ScopeExit finally([this] {
    batch_.retire();
    first_origin_.reset();
  });
  if (settings_.columns.any() || !unsent_ticks_.empty()) {
    if (first_origin_) std::iota(origins_.begin(), origins_.begin() + batch_.size(), *first_origin_);
    derive_columns();
    place_ticks();
  }
  send(batch_);
}

void Outlet::finish_batch() {
  if (!unsent_ticks_.empty()) {
    if (first_origin_) std::iota(origins_.begin(), origins_.begin() + batch_.size(), *first_origin_);
    place_ticks();
    for (const Tick& tick : std::exchange(unsent_ticks_, {})) batch_.add_tick({batch_.size(), tick.kind, tick.value});
  }
  flush();
}

std::optional<Row> Outlet::origin_of(Row row) const {
  row += copy_offset_;
  const Row origin = first_origin_ ? *first_origin_ + row : origins_[row];
  return origin < Cursor::kFirstSyntheticRow ? std::optional(origin) : std::nullopt;
}

void Outlet::derive_columns() {
  if (!settings_.columns.any()) return;
  const auto origins = std::span(origins_).first(batch_.size());
  if (cursor_.input != nullptr && cursor_.synthetic_rows.empty())
    return batch_.copy_columns(*cursor_.input, origins, 0);
  for (Row row = 0; row < origins.size(); ++row) batch_.set_metadata(row, cursor_.metadata_of(origins[row]));
}

/// Each of the input's ticks goes before the first record that stems from a later row.
void Outlet::place_ticks() {
  for (Row row = 0; row < batch_.size() && !unsent_ticks_.empty();) {
    const Tick& tick = unsent_ticks_.front();
    if (origins_[row] < tick.before) {
      ++row;
    } else {
      batch_.add_tick({row, tick.kind, tick.value});
      unsent_ticks_ = unsent_ticks_.subspan(1);
    }
  }
}

void Outlet::send(Batch& batch) {
  cursor_.check_running();
  settings_.sent->add(batch.size());
  if (settings_.shows_time) settings_.counters->note_time(batch.ticks);
  if (receivers_.empty()) {
    if (batch.has_records())
      throw Error("nothing reads its main output, so this record would be lost. Add a sink, or discard().");
    return;
  }
  if (batch.has_records()) settings_.counters->has_work.store(true, std::memory_order_relaxed);
  for (Receiver* receiver : std::span(receivers_).first(receivers_.size() - 1)) send_copy(batch, *receiver);
  receivers_.back()->accept(batch);
  settings_.counters->has_work.store(false, std::memory_order_relaxed);
}

void Outlet::send_copy(Batch& batch, Receiver& receiver) {
  Batch& copy = copy_ ? *copy_ : copy_.emplace(batch_.type(), batch_.capacity(), settings_.columns);
  const ScopeExit finally([&] {
    copy.retire();
    copy_offset_ = 0;
  });
  for (Selection rest = batch.all(); !rest.empty();) {
    copy_offset_ = batch.size() - static_cast<Row>(rest.rows.size());
    copy.retire();
    copy.append(batch, rest, Transfer::copy);
    receiver.accept(copy);
  }
}

}  // namespace millrace::detail
