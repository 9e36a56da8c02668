#pragma once

#include <millrace/engine/core/owned_bytes.hpp>
#include <millrace/engine/runtime/batch.hpp>

#include <span>

namespace millrace::detail {

/// The batch that is being filled for one consumer of a keyed exchange, laid out for the loop that fills it.
struct Target {
  void* records = nullptr;
  KeyHash* hashes = nullptr;
  Row size = 0;
  Row capacity = 0;
  std::size_t heap_bytes = 0;
  std::size_t heap_limit = 0;
};

/// Finds the keys of one edge's records. Each producing subtask has its own.
class KeyHasher {
 public:
  virtual ~KeyHasher() = default;

  /// Fills the batch's hash column. `row` follows along, so that it names the record if the key function throws.
  virtual void hash(Batch& batch, Row& row) = 0;

  /// Moves records, from `row` on, to the targets that own their keys. Returns early with a target that is full.
  virtual Target* scatter(Batch& batch, Row& row, std::span<Target> targets) = 0;
};

/// `key_of` gives a record's key.
template <class T, class KeyOf>
class KeyHasherFor final : public KeyHasher {
 public:
  explicit KeyHasherFor(KeyOf key_of) : key_of_(std::move(key_of)) {}

  void hash(Batch& batch, Row& row) override {
    const std::span<const T> records = batch.records<T>();
    KeyHash* const hashes = batch.columns.hashes.data();
    for (Position at{row}; at.row < records.size(); ++at.row) hashes[at.row] = hash_key(key_of_(records[at.row]));
  }

  Target* scatter(Batch& batch, Row& row, std::span<Target> targets) override {
    const std::span<T> records = batch.records<T>();
    const auto consumers = static_cast<std::uint32_t>(targets.size());
    for (Position at{row}; at.row < records.size();) {
      T& record = records[at.row];
      const KeyHash hash = hash_key(key_of_(std::as_const(record)));
      Target& target = targets[owner_of(hash, consumers)];
      const Row place = target.size;
      if constexpr (OwnsMemory<T>) target.heap_bytes += heap_bytes(record);
      new (static_cast<T*>(target.records) + place) T(std::move(record));
      target.hashes[place] = hash;
      target.size = place + 1;
      ++at.row;
      if (place + 1 == target.capacity || (OwnsMemory<T> && target.heap_bytes >= target.heap_limit)) return &target;
    }
    return nullptr;
  }

 private:
  /// Keeps the caller's row in a register while a loop runs.
  struct Position {
    Row& home;
    Row row = home;
    ~Position() { home = row; }
  };

  KeyOf key_of_;
};

}  // namespace millrace::detail
