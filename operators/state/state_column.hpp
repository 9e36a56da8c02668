#pragma once

#include <millrace/engine/runtime/operator.hpp>
#include <millrace/operators/state/per_key.hpp>

namespace millrace {

/// How long a value lives after it was last written. Each element of a list and entry of a map lives by itself.
struct Ttl {
  Duration lifetime;
  TimeDomain domain = TimeDomain::processing;

  bool operator==(const Ttl&) const = default;
};

namespace detail {

class KeyedState;

/// One named state of a keyed process function, for all keys. Broadcast state has one value, which is kNoKey's.
class StateColumn {
 public:
  StateColumn(Section section, std::optional<Ttl> ttl) : section(std::move(section)), ttl(ttl) {}
  virtual ~StateColumn() = default;

  /// Drops what has expired of the key's value, and returns when the key next needs attention.
  virtual std::optional<Millis> expire(KeyId /*key*/, Millis /*now*/) { return std::nullopt; }

  /// Asks the cache for the values of the `later` keys, and for what those of the `next` ones own.
  virtual void prefetch(std::span<const KeyId> /*next*/, std::span<const KeyId> /*later*/) const {}

  /// See Operator::state_bytes().
  virtual std::size_t bytes(std::size_t samples) const = 0;

  /// An empty column of the same type, name and Ttl.
  virtual std::unique_ptr<StateColumn> blank(KeyedState& state) const = 0;

  /// Null if the key has none.
  virtual const void* value_of(KeyId key) const = 0;
  virtual void encode_value(const void* value, Encoder& out) const = 0;

  /// Sets the key's value from its bytes, or if it is `lent` from its address.
  virtual void restore_value(KeyId key, Decoder& in, bool lent) = 0;

  Section section;  ///< The one that it is saved in, with the schema of its values alone.
  const std::optional<Ttl> ttl;
};

}  // namespace detail
}  // namespace millrace
