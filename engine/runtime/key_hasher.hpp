#pragma once

#include <millrace/engine/batch/batch.hpp>
#include <millrace/engine/graph/graph.hpp>

namespace millrace::detail {

/// Finds the keys of one edge's records. Each producing subtask has its own.
class KeyHasher {
 public:
  virtual ~KeyHasher() = default;

  /// Writes a hash for each record. If the key function throws, `row` names the record.
  virtual void hash(Batch& batch, KeyHash* hashes, Row& row) = 0;
};

/// `key_of` gives a record's key.
template <class T, class KeyOf>
class KeyHasherFor final : public KeyHasher {
 public:
  explicit KeyHasherFor(KeyOf key_of) : key_of_(std::move(key_of)) {}

  void hash(Batch& batch, KeyHash* hashes, Row& row) override {
    const std::span<const T> records = batch.records<T>();
    std::size_t at = 0;
    try {
      for (; at < records.size(); ++at) hashes[at] = hash_key(key_of_(records[at]));
    } catch (...) {
      row = static_cast<Row>(at);
      throw;
    }
  }

 private:
  KeyOf key_of_;
};

template <class T, class KeyOf>
KeyHasherFactory hasher_for(KeyOf key_of) {
  return [key_of = std::move(key_of)] { return std::unique_ptr<KeyHasher>(new KeyHasherFor<T, KeyOf>(key_of)); };
}

}  // namespace millrace::detail
