#pragma once

// The table of contents of a checkpoint. docs/checkpoint-format.md describes each field.

#include <millrace/engine/base/time.hpp>
#include <millrace/engine/serialization/schema.hpp>

#include <algorithm>
#include <map>

namespace millrace::detail {

/// Encoded values that lie together.
struct Block {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;
  std::uint64_t values = 0;
  /// In a keyed section, the key groups [first, end) that its keys are from. Otherwise `first` is the subtask.
  std::uint32_t first = 0;
  std::uint32_t end = 0;

  MILLRACE_SAVED_FIELDS(Block, offset, size, checksum, values, first, end)
};

/// One named part of an operator's state: a value for each subtask, or pairs of a key and its value.
struct Section {
  /// The numbers are part of the stored format.
  enum class Role : std::uint8_t {
    state = 0,
    time = 1,            ///< Watermarks, which can be left behind at no loss.
    kept = 2,            ///< By RuntimeContext::keep().
    declared = 3,        ///< By a state handle, in open().
    declared_later = 4,  ///< By one that is made while handling a record.
  };

  std::string name;
  Role role = Role::state;
  bool keyed = false;
  Schema schema{};
  std::string expiry{};  ///< In words, if its values expire.
  std::vector<Block> blocks{};
  bool lent = false;  ///< In a rescale, the blocks hold the addresses of values, which are moved from.

  MILLRACE_SAVED_FIELDS(Section, name, role, keyed, schema, expiry, blocks)
};

/// What a checkpoint holds of one operator, and enough about it to tell it from any other.
struct SavedOperator {
  bool holds_data() const;

  std::string id{};    ///< Its uid, or else one that is made from its kind.
  std::string part{};  ///< For an inner part of the operator with that id.
  bool has_uid = false;
  std::string kind{};
  std::string name{};                             ///< If the user gave one.
  std::string subject{};                          ///< What it reads or writes.
  std::map<std::string, std::string> settings{};  ///< Those that give its state its meaning.
  std::vector<std::string> upstream{};            ///< The ids of the stateful operators that lead to it.
  std::uint32_t subtasks = 0;
  std::uint32_t ended_subtasks = 0;
  std::vector<Section> sections{};

  MILLRACE_SAVED_FIELDS(SavedOperator, id, part, has_uid, kind, name, subject, settings, upstream, subtasks,
                        ended_subtasks, sections)
};

/// What a run was told to restore from and to leave behind. The same command, run again, must not do that twice.
struct Origin {
  std::uint64_t checkpoint = 0;  ///< The identity of the one given to restore_from(), or 0.
  std::vector<std::string> discarded{};
  bool reset_watermark = false;

  MILLRACE_SAVED_FIELDS(Origin, checkpoint, discarded, reset_watermark)
};

struct Manifest {
  std::string job{};
  std::uint64_t number = 0;
  std::uint64_t identity = 0;  ///< Random.
  Timestamp time{};
  bool finished = false;
  std::uint32_t key_groups = 0;
  std::uint64_t program = 0;  ///< See Catalog::program().
  Origin origin{};
  std::vector<SavedOperator> operators{};

  MILLRACE_SAVED_FIELDS(Manifest, job, number, identity, time, finished, key_groups, program, origin, operators)
};

inline bool SavedOperator::holds_data() const {
  return std::ranges::any_of(
      sections, [](const Section& section) { return section.role != Section::Role::time && !section.blocks.empty(); });
}

}  // namespace millrace::detail
