#pragma once

#include <millrace/engine/base/owned_bytes.hpp>
#include <millrace/engine/runtime/operator.hpp>

#include <array>
#include <memory>
#include <vector>

namespace millrace {

/// How long a value lives after it was last written. Each element of a list and entry of a map lives by itself.
struct Ttl {
  Duration lifetime;
  TimeDomain domain = TimeDomain::processing;

  bool operator==(const Ttl&) const = default;
};

namespace detail {

/// A key's place in its subtask's table, from 1. Place 0 stands for any key that has no state, and is always empty.
using KeyPlace = std::uint32_t;

/// An array by KeyPlace that grows without moving.
template <class T>
class Places {
 public:
  T& operator[](KeyPlace place) const { return (*chunks_[place / kChunk])[place % kChunk]; }
  std::size_t capacity() const { return chunks_.size() * kChunk; }

  void reach(KeyPlace place) {
    while (place >= capacity()) chunks_.push_back(std::make_unique<std::array<T, kChunk>>());
  }

  /// What the values own is estimated if there are many more than `samples`.
  std::size_t bytes(std::size_t samples) const {
    const std::size_t stride = std::max<std::size_t>(capacity() / std::max<std::size_t>(samples, kChunk), 1);
    std::size_t owned = 0;
    for (std::size_t place = 0; OwnsMemory<T> && place < capacity(); place += stride)
      owned += heap_bytes((*this)[static_cast<KeyPlace>(place)]);
    return capacity() * sizeof(T) + owned * stride;
  }

 private:
  static constexpr KeyPlace kChunk = sizeof(T) > 1024 ? 16 : 1024;

  std::vector<std::unique_ptr<std::array<T, kChunk>>> chunks_;
};

class KeyedState;

/// One named state, for all keys.
class StateColumn {
 public:
  StateColumn(std::string_view name, std::optional<Ttl> ttl) : name(name), ttl(ttl) {}
  virtual ~StateColumn() = default;

  virtual void reach(KeyPlace /*place*/) {}

  /// Drops what has expired of the current key's value, and returns when more of it will.
  virtual std::optional<Millis> expire(Millis /*now*/) { return std::nullopt; }

  /// See Operator::state_bytes().
  virtual std::size_t bytes(std::size_t samples) const = 0;

  /// The section that it is saved in, with the schema of its values alone.
  virtual Section section() const = 0;

  /// Another like it, and empty.
  virtual std::unique_ptr<StateColumn> blank(KeyedState& state) const = 0;

  const std::string name;
  const std::optional<Ttl> ttl;
  Section::Role role = Section::Role::declared;
};

/// One that has a value for each key.
class KeyedColumn : public StateColumn {
 public:
  using StateColumn::StateColumn;

  /// Null if the key has none.
  virtual const void* value_at(KeyPlace place) const = 0;
  virtual void encode_value(const void* value, Encoder& out) const = 0;

  /// Each sets the value of a key that has none.
  virtual void decode_value(KeyPlace place, Decoder& in) = 0;
  virtual void move_value(KeyPlace place, void* value) = 0;
};

/// One that is the same for all keys.
class SharedColumn : public StateColumn {
 public:
  using StateColumn::StateColumn;

  virtual const void* value() const = 0;
  virtual void encode_value(Encoder& out) const = 0;
  virtual void decode_value(Decoder& in) = 0;
  virtual void copy_value(const void* value) = 0;
};

Section section_of(const StateColumn& column, bool keyed, Schema schema);

}  // namespace detail

}  // namespace millrace
