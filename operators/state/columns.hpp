#pragma once

#include <millrace/operators/state/entry_cache.hpp>
#include <millrace/operators/state/keyed_state.hpp>

namespace millrace::detail {

/// A state that has a `Cell` for each key.
template <class Cell>
class CellColumn final : public StateColumn {
 public:
  CellColumn(KeyedState& state, std::string_view name, std::optional<Ttl> ttl)
      : StateColumn({std::string(name), Section::Role::declared, true, schema_of<Cell>()}, ttl), state_(state) {
    if (kIsInstance<Cell, MapCell>) state.always_prefetch();
  }

  /// These four are about the current key.
  const Cell& read() const { return cells_[state_.key()]; }

  /// Calls `change(cell, expiry)`. What it writes expires then, if at all.
  [[gnu::always_inline]] void write(auto change) {
    const KeyId key = state_.key_to_write();
    edit(key, [&](Cell& cell) __attribute__((always_inline)) {
      const std::optional<Millis> expiry = ttl ? std::optional(state_.expiry_from_now(*ttl)) : std::nullopt;
      if (expiry && (cell.empty() || *expiry < cell.next_due())) state_.wake_current_key(*expiry, ttl->domain);
      change(cell, expiry);
    });
  }

  /// For a change that only takes something away.
  [[gnu::always_inline]] void shrink(auto change) {
    if (!read().empty()) edit(state_.key(), change);
  }

  void clear() { shrink(reset); }

  /// For a change after which the key is sure to be looked at again, and so need not be released.
  Cell& cell_of(KeyId key) { return cells_.to_write(key); }

  std::optional<Millis> expire(KeyId key, Millis now) override {
    if (cells_[key].empty()) return std::nullopt;
    if (cells_[key].next_due() <= now) edit(key, [now](Cell& cell) { cell.expire(now); });
    return cells_[key].empty() ? std::nullopt : std::optional(cells_[key].next_due());
  }

  void prefetch([[maybe_unused]] std::span<const KeyId> next, std::span<const KeyId> later) const override {
    for (const KeyId key : later) detail::prefetch(&cells_[key]);
    if constexpr (kIsInstance<Cell, MapCell>) {
      for (const KeyId key : next) cells_[key].entries.list.prefetch();
    }
  }

  std::size_t bytes(std::size_t samples) const override { return cells_.bytes(samples); }
  std::unique_ptr<StateColumn> blank(KeyedState& state) const override {
    return std::make_unique<CellColumn>(state, section.name, ttl);
  }
  const void* value_of(KeyId key) const override { return cells_[key].empty() ? nullptr : &cells_[key]; }
  void encode_value(const void* value, Encoder& out) const override { encode(out, *static_cast<const Cell*>(value)); }
  void restore_value(KeyId key, Decoder& in, bool lent) override {
    edit(key, [&](Cell& cell) { cell = lent ? std::move(*in.read_plain<Cell*>()) : decode<Cell>(in); });
  }

 private:
  [[gnu::always_inline]] void edit(KeyId key, auto change) {
    Cell& cell = cells_.to_write(key);
    change(cell);
    if (!cell.empty()) [[likely]]
      return;
    reset(cell);
    state_.release(key);
  }

  /// Also frees the memory that an empty cell may still have. Inlined, it draws a false warning from GCC 16.
  [[gnu::noinline]] static void reset(Cell& cell) {
    std::destroy_at(&cell);
    std::construct_at(&cell);
  }

  KeyedState& state_;
  PerKey<Cell> cells_;
};

/// A map that is the same for all keys.
template <class K, class V>
class BroadcastColumn final : public StateColumn {
  using Entries = std::map<K, V>;

 public:
  BroadcastColumn(KeyedState& state, std::string_view name, std::optional<Ttl> ttl)
      : StateColumn({std::string(name), Section::Role::declared, false, schema_of<Entries>()}, ttl), state_(state) {
    if constexpr (!Copyable<Entries>) state.pin("its broadcast state cannot be copied. Keep values that can");
  }

  std::size_t bytes(std::size_t /*samples*/) const override { return heap_bytes(entries_); }
  std::unique_ptr<StateColumn> blank(KeyedState& other) const override {
    return std::make_unique<BroadcastColumn>(other, section.name, ttl);
  }
  const void* value_of(KeyId key) const override { return key == kNoKey ? &entries_ : nullptr; }
  void encode_value(const void* /*value*/, Encoder& out) const override { encode(out, entries_); }
  void restore_value(KeyId /*key*/, Decoder& in, bool lent) override {
    cache_.forget();
    if (!lent) {
      entries_ = decode<Entries>(in);
    } else if constexpr (Copyable<Entries>) {
      entries_ = Entries(*in.read_plain<const Entries*>());
    } else {
      throw Error("broadcast state {} cannot be copied, as a rescale needs.", excerpt(section.name));
    }
  }

  const Entries& entries() const { return entries_; }
  const V* find(const K& key) { return cache_.find(entries_, key); }

  /// Each throws Error while a keyed record is being handled.
  Entries& to_add_to() {
    state_.require_broadcast_side();
    return entries_;
  }

  Entries& to_remove_from() {
    cache_.forget();
    return to_add_to();
  }

 private:
  KeyedState& state_;
  Entries entries_;
  EntryCache<K, V> cache_;
};

}  // namespace millrace::detail
