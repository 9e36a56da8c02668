#include <millrace/engine/checkpoint/restored.hpp>

#include <millrace/engine/checkpoint/block_store.hpp>
#include <millrace/engine/serialization/schema_change.hpp>

namespace millrace::detail {

StateMismatch::StateMismatch(const std::string& id, std::string_view difference)
    : Error(
          "the state that was saved as \"{0}\" cannot be restored: {1}. Undo that, or start without this state: pass "
          "--discard-state '{0}', or call discard_state().",
          id, difference),
      id_(std::make_shared<const std::string>(id)) {}

std::optional<std::string> mismatched_id(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const StateMismatch& mismatch) {
    return mismatch.id();
  } catch (const std::nested_exception& outer) {
    return mismatched_id(outer.nested_ptr());
  } catch (...) {
    return std::nullopt;
  }
}

std::optional<std::string> obstacle(const Section& section, const Schema& wanted) {
  if (section.keyed && section.schema.parts.at(0) != wanted.parts.at(0))
    return fmt::format("its key was {}, and is now {}", describe(section.schema.parts[0]), describe(wanted.parts[0]));
  std::optional<std::string> found = obstacle(section.schema, wanted);
  if (found && section.role >= Section::Role::kept) return fmt::format("in \"{}\", {}", section.name, *found);
  return found;
}

void Restored::refuse(std::string_view difference) const { throw StateMismatch(saved_.id, difference); }

void Restored::for_each_section(std::string_view name, Section::Role role,
                                const std::function<void(const Section&)>& visit) const {
  for (const Section& section : saved_.sections) {
    if (section.name == name && section.role == role) visit(section);
  }
}

std::uint32_t Restored::own_groups_in(const Block& block) const {
  const auto subtask = static_cast<std::uint32_t>(reader_.subtask);
  const auto subtasks = static_cast<std::uint32_t>(reader_.parallelism);
  const std::uint32_t first = std::max(block.first, first_group_of(subtask, subtasks));
  return std::max(first, std::min(block.end, first_group_of(subtask + 1, subtasks))) - first;
}

std::size_t Restored::own_keys(const Section& section) const {
  std::size_t keys = 0;
  for (const Block& block : section.blocks) keys += block.values * own_groups_in(block) / (block.end - block.first);
  return keys;
}

void Restored::read(const Section& section, const Schema& wanted, bool every_piece,
                    const std::function<void(Decoder&, std::uint64_t)>& visit) const {
  const bool changed = wanted != section.schema;
  if (const auto found = changed ? obstacle(section, wanted) : std::nullopt) refuse(*found);
  std::string buffer;
  for (const Block& block : section.blocks) {
    if (section.keyed ? own_groups_in(block) == 0 : !every_piece && !inherits(block)) continue;
    std::string_view bytes = store_.get(block, buffer);
    if (changed) bytes = buffer = convert(bytes, block.values, section.schema, wanted);
    Decoder in(bytes);
    visit(in, block.values);
  }
}

}  // namespace millrace::detail
