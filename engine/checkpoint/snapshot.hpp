#pragma once

#include <millrace/engine/base/key.hpp>
#include <millrace/engine/checkpoint/checkpoint.hpp>
#include <millrace/engine/checkpoint/manifest.hpp>
#include <millrace/engine/serialization/codec.hpp>

#include <functional>

namespace millrace::detail {

class PendingCheckpoint;

/// Writes one subtask's share of a keyed section. Keys are sorted into ranges of key groups, so that a subtask that
/// restores reads little but its own.
class KeyedWriter {
 public:
  KeyedWriter(PendingCheckpoint& pending, Section section, std::uint32_t ranges);

  /// `extra` follows the value, and is encoded even in a rescale.
  template <class K, class V, class Extra = std::tuple<>>
  [[gnu::always_inline]] void add(const K& key, const V& value, const Extra& extra = {}) {
    add_erased(key, &value, [&value](Encoder& out) { encode(out, value); }, extra);
  }

  /// In a rescale `encode_value(out)` is not called: the heir moves from the value, which so may be of any type.
  template <class K, class Extra = std::tuple<>>
  [[gnu::always_inline]] void add_erased(const K& key, const void* value, auto encode_value, const Extra& extra = {}) {
    const KeyHash hash = hash_key(key);
    Range& range = ranges_[owner_of(hash, range_count_)];
    if (section_.lent) {
      range.bytes.write_plain(hash);
      range.bytes.write_plain(&key);
      range.bytes.write_plain(value);
    } else {
      encode(range.bytes, key);
      encode_value(range.bytes);
    }
    encode(range.bytes, extra);
    ++range.values;
    if (range.bytes.size() >= kBlockBytes) [[unlikely]]
      store(range);
  }

  Section finish();

 private:
  static constexpr std::size_t kBlockBytes = 64 << 10;

  struct Range {
    Encoder bytes;
    std::uint64_t values = 0;
  };

  void store(Range& range);

  PendingCheckpoint& pending_;
  Section section_;
  std::uint32_t range_count_;
  std::vector<Range> ranges_;
};

/// Where one instance of an operator puts its state, at a checkpoint or when a rescale replaces it.
class Snapshot {
 public:
  using Role = Section::Role;

  Snapshot(std::shared_ptr<PendingCheckpoint> pending, std::size_t node, int subtask);

  /// Whether this is a rescale. The instance then handles no more records, and lives until its heirs have restored.
  bool is_handover() const;
  Checkpoint checkpoint() const;
  bool needs_keys() const;

  /// This subtask's piece of a section that is not keyed.
  template <class T>
  void put(std::string_view name, const T& value, Role role = Role::state) {
    put({.name = std::string(name), .role = role, .schema = schema_of<T>()}, &value,
        [&value](Encoder& out) { encode(out, value); });
  }

  /// As put(), for a temporary value. In a rescale, the snapshot keeps it alive until it has been restored.
  template <class T>
  void put_made(std::string_view name, T value, Role role = Role::state) {
    const auto held = std::make_shared<T>(std::move(value));
    put(name, *held, role);
    keep_alive(held);
  }

  void put(Section section, const void* value, const std::function<void(Encoder&)>& encode_value);
  void put_encoded(Section section, std::string_view value);

  /// `section` needs its name, role and schema. The writer lives as long as the snapshot.
  KeyedWriter& keyed(Section section, bool is_encoded = false);

  /// Has the subtask call `more()` between batches, for as long as it returns true.
  void continue_with(std::function<bool()> more) { more_ = std::move(more); }

  /// Runs on another thread, so that records need not wait for a disk.
  void before_completing(std::function<void()> action);

  /// For the engine. Does a little more, and returns whether any is left.
  bool advance();

 private:
  void add(Section section, Encoder& value);
  void keep_alive(std::shared_ptr<void> value);

  std::shared_ptr<PendingCheckpoint> pending_;
  std::size_t node_;
  int subtask_;
  std::vector<std::unique_ptr<KeyedWriter>> writers_;
  std::function<bool()> more_;
};

}  // namespace millrace::detail
