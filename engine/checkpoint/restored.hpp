#pragma once

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/key.hpp>
#include <millrace/engine/checkpoint/checkpoint.hpp>
#include <millrace/engine/checkpoint/manifest.hpp>
#include <millrace/engine/serialization/codec.hpp>

#include <functional>

namespace millrace::detail {

class BlockStore;

/// Saved state that its operator cannot take.
class StateMismatch : public Error {
 public:
  StateMismatch(const std::string& id, std::string_view difference);

  const std::string& id() const { return *id_; }

 private:
  std::shared_ptr<const std::string> id_;
};

/// The id in the StateMismatch that is, or is nested in, this error.
std::optional<std::string> mismatched_id(const std::exception_ptr& error);

/// Why a section cannot be read as `wanted`, if it cannot. A key must not change at all, or its hash might.
std::optional<std::string> obstacle(const Section& section, const Schema& wanted);

/// What one instance of an operator may take from a checkpoint, or from the instances that a rescale replaces.
///
/// Values are converted to the type asked for. If that cannot be done, StateMismatch is thrown.
class Restored {
 public:
  struct Reader {
    int subtask;
    int parallelism;
    CheckpointNumber checkpoint;  ///< 0 in a rescale.
    bool resets_watermark;
  };

  Restored(const SavedOperator& saved, const BlockStore& store, Reader reader)
      : saved_(saved), store_(store), reader_(reader) {}

  const SavedOperator& saved() const { return saved_; }
  CheckpointNumber checkpoint() const { return reader_.checkpoint; }
  bool is_handover() const { return reader_.checkpoint == 0; }
  bool resets_watermark() const { return reader_.resets_watermark; }
  bool had_ended() const { return saved_.ended_subtasks == saved_.subtasks; }
  bool has_same_parallelism() const { return std::cmp_equal(saved_.subtasks, reader_.parallelism); }

  /// Whether a piece of a section that is not keyed falls to this subtask. Each falls to one.
  bool inherits(const Block& piece) const {
    return std::cmp_equal(piece.first % static_cast<std::uint32_t>(reader_.parallelism), reader_.subtask);
  }

  /// Calls `visit(T&&)` for each piece that falls to this subtask.
  template <class T, class Visit>
  void inherit(std::string_view name, Visit visit, Section::Role role = Section::Role::state) const {
    for_each_section(name, role, [&](const Section& section) {
      read(section, schema_of<T>(), false, [&](Decoder& in, std::uint64_t /*values*/) {
        visit(section.lent ? std::move(lent<T>(in)) : decode<T>(in));
      });
    });
  }

  /// Calls `visit(T&&)` with a copy of every subtask's piece, in their order.
  template <class T, class Visit>
  void for_each_piece(const Section& section, Visit visit) const {
    read(section, schema_of<T>(), true, [&](Decoder& in, std::uint64_t /*values*/) {
      if constexpr (Copyable<T>) {
        if (section.lent) return void(visit(T(std::as_const(lent<T>(in)))));
      }
      visit(decode<T>(in));
    });
  }

  template <class T>
  std::vector<T> all(std::string_view name, Section::Role role = Section::Role::state) const {
    std::vector<T> pieces;
    for_each_section(name, role, [&](const Section& section) {
      for_each_piece<T>(section, [&](T&& piece) { pieces.push_back(std::move(piece)); });
    });
    return pieces;
  }

  /// Calls `visit(hash, K&, V&, extra)`, which may move from them, for each key that this subtask owns. Calls
  /// `after_block()` now and then, and at the end. `wanted` is the schema of the three together.
  template <class K, class V, class Extra>
  void for_each_key(const Section& section, const Schema& wanted, auto visit, auto after_block) const {
    read(section, wanted, false, [&](Decoder& in, std::uint64_t values) {
      for (; values > 0 && section.lent; --values) {
        const auto hash = in.read_plain<KeyHash>();
        K& key = lent<K>(in);
        V& value = lent<V>(in);
        visit(hash, key, value, decode<Extra>(in));
      }
      for (; values > 0; --values) {
        K key = decode<K>(in);
        V value = decode<V>(in);
        const Extra extra = decode<Extra>(in);
        if (const KeyHash hash = hash_key(key); owns(hash)) visit(hash, key, value, extra);
      }
      after_block();
    });
  }

  /// Calls `visit(in, values)` for the blocks that concern this subtask, or with `every_piece` for all.
  void read(const Section& section, const Schema& wanted, bool every_piece,
            const std::function<void(Decoder&, std::uint64_t)>& visit) const;

  void for_each_section(std::string_view name, Section::Role role,
                        const std::function<void(const Section&)>& visit) const;

  /// About how many of the section's keys are this subtask's.
  std::size_t own_keys(const Section& section) const;

  bool owns(KeyHash hash) const {
    return std::cmp_equal(owner_of(hash, static_cast<std::uint32_t>(reader_.parallelism)), reader_.subtask);
  }

  [[noreturn]] void refuse(std::string_view difference) const;

 private:
  template <class T>
  static T& lent(Decoder& in) {
    return *static_cast<T*>(in.read_plain<void*>());
  }

  std::uint32_t own_groups_in(const Block& block) const;

  const SavedOperator& saved_;
  const BlockStore& store_;
  Reader reader_;
};

}  // namespace millrace::detail
