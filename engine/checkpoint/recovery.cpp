#include <millrace/engine/checkpoint/recovery.hpp>

#include <millrace/engine/io/file_system.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace millrace::detail {
namespace {

/// Whether the state of such an operator is all declared by its function, so that it has no id until it is open.
bool is_only_kept(const SavedOperator& saved) {
  return std::ranges::all_of(saved.sections,
                             [](const Section& section) { return section.role == Section::Role::kept; });
}

std::string listed(const std::vector<std::string>& ids) {
  return ids.empty() ? "nothing" : fmt::format("{}", fmt::join(ids, ", "));
}

/// A file's path may be spelt in another way.
bool is_same_subject(const SavedOperator& left, const SavedOperator& right) {
  return left.subject == right.subject ||
         (!left.subject.empty() && resolved_path(left.subject) == resolved_path(right.subject));
}

[[noreturn]] void throw_unclaimed(const SavedOperator& saved) {
  throw StateMismatch(saved.id, fmt::format("the job no longer has that {}. If it is still there, give it uid(\"{}\")",
                                            saved.kind, saved.id));
}

}  // namespace

Recovery::Recovery(const Catalog& catalog, Manifest manifest, const BlockStore& store, Choices choices)
    : catalog_(&catalog),
      manifest_(std::move(manifest)),
      store_(store),
      choices_(std::move(choices)),
      by_node_(catalog.nodes()),
      is_exact_(choices_.discarded.empty() && !choices_.resets_watermark) {
  if (manifest_.finished) require_same_job();
  for (NodeId node = 0; node < catalog.nodes(); ++node) match(node);
  for (const SavedOperator& saved : manifest_.operators) {
    const bool taken = std::ranges::contains(by_node_, &saved);
    if (!taken && saved.holds_data() && !is_discarded(saved) && !is_only_kept(saved)) throw_unclaimed(saved);
  }
}

Recovery::Recovery(PendingCheckpoint& handover) : manifest_{.operators = handover.finish()}, store_(handover.store()) {
  for (const SavedOperator& saved : manifest_.operators) by_node_.push_back(saved.subtasks > 0 ? &saved : nullptr);
}

bool Recovery::is_discarded(const SavedOperator& saved) const {
  return std::ranges::contains(choices_.discarded, saved.id);
}

const SavedOperator* Recovery::find(const SavedOperator& heading) const {
  const auto found = std::ranges::find_if(manifest_.operators, [&](const SavedOperator& saved) {
    return saved.id == heading.id && saved.part == heading.part;
  });
  return found == manifest_.operators.end() || is_discarded(*found) ? nullptr : &*found;
}

/// To do nothing for a job that reads or writes something else would lose its whole output.
void Recovery::require_same_job() const {
  for (NodeId node = 0; node < catalog_->nodes(); ++node) {
    if (catalog_->spec(node) == nullptr) continue;
    const SavedOperator heading = catalog_->heading(node);
    const SavedOperator* const saved = find(heading);
    if (saved != nullptr && is_same_subject(*saved, heading)) continue;
    throw Error(
        "the checkpoint is of a job that has finished, and that had no {}{}. Use another folder, or remove this one.",
        heading.kind, heading.subject.empty() ? "" : " of " + heading.subject);
  }
}

void Recovery::match(NodeId node) {
  const SavedOperator* saved = find(catalog_->heading(node));
  if (const auto found = saved != nullptr ? difference(node, *saved) : std::nullopt) {
    if (saved->holds_data()) throw StateMismatch(saved->id, *found);
    saved = nullptr;
  }
  by_node_[node] = saved;
  if (saved == nullptr && catalog_->spec(node) != nullptr) is_exact_ = false;
}

std::optional<std::string> Recovery::difference(NodeId node, const SavedOperator& saved) const {
  const SavedOperator now = catalog_->heading(node);
  if (saved.kind != now.kind) return fmt::format("it was a {}, and is now a {}", saved.kind, now.kind);
  for (const auto& [setting, value] : now.settings) {
    const auto earlier = saved.settings.find(setting);
    if (earlier != saved.settings.end() && !value.empty() && !earlier->second.empty() && earlier->second != value)
      return fmt::format("its {} was {}, and is now {}", setting, earlier->second, value);
  }
  const StateSpec* const spec = catalog_->spec(node);
  for (const Section& section : saved.sections) {
    if (section.role != Section::Role::state) continue;
    const auto wanted = spec != nullptr ? std::ranges::find(spec->sections, section.name, &StateSpec::SectionSpec::name)
                                        : decltype(spec->sections.begin())();
    if (spec == nullptr || wanted == spec->sections.end())
      return fmt::format("it kept {}, and no longer does", section.name);
    if (auto found = obstacle(section, wanted->schema())) return found;
  }
  if (now.has_uid) return std::nullopt;

  const std::string way_out = fmt::format("If it is the same operator, give it uid(\"{}\")", saved.id);
  if (now.id.contains('#') && (saved.name != now.name || !is_same_subject(saved, now)))
    return fmt::format("several operators of its kind have no uid, and this one has another name or file. {}", way_out);
  if (catalog_->has_twin(node) && manifest_.program != catalog_->program())
    return fmt::format("only their order tells it from another {}, and the program has changed. {}", now.kind, way_out);
  // Operators that have been added or discarded do not count, nor those that a uid lets move.
  std::vector<std::string> before = saved.upstream;
  std::vector<std::string> after = now.upstream;
  const auto is_known = [this](const std::string& id) {
    return std::ranges::any_of(manifest_.operators, [&](const SavedOperator& each) {
      return each.id == id && each.holds_data() && !is_discarded(each) && (!each.has_uid || each.upstream.empty());
    });
  };
  std::erase_if(before, std::not_fn(is_known));
  std::erase_if(after, std::not_fn(is_known));
  if (before != after)
    return fmt::format("it came after {}, and now comes after {}. {}", listed(before), listed(after), way_out);
  return std::nullopt;
}

bool Recovery::has_state(NodeId node) const {
  const std::scoped_lock lock(mutex_);
  return node < by_node_.size() && by_node_[node] != nullptr;
}

bool Recovery::is_spent(const Step& step) const {
  if (!manifest_.finished) return false;
  const bool has_work = step.node.sink.is_result || (step.node.is_sink && !choices_.is_published);
  return !has_work || !has_state(step.id);
}

void Recovery::require_same_input(const Step& step) const {
  if (!manifest_.finished || !choices_.is_published || !step.node.source.change_since || !has_state(step.id)) return;
  const auto change =
      step.node.source.change_since(Restored(*by_node_[step.id], store_, {0, 1, manifest_.number, false}));
  if (!change) return;
  throw Error(
      "the checkpoint is of a job that has finished, and since then {}. To run the job again from the start, remove "
      "its checkpoint folder, or use another.",
      *change);
}

std::optional<Restored> Recovery::restore(const Step& step, int subtask) {
  if (step.id >= by_node_.size()) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  if (by_node_[step.id] == nullptr && catalog_ != nullptr && catalog_->spec(step.id) == nullptr) match(step.id);
  if (by_node_[step.id] == nullptr) return std::nullopt;
  return Restored(*by_node_[step.id], store_, {subtask, step.parallelism, manifest_.number, choices_.resets_watermark});
}

void Recovery::require_all_taken() const {
  for (const SavedOperator& saved : manifest_.operators) {
    const bool taken = std::ranges::contains(by_node_, &saved);
    if (!taken && saved.holds_data() && !is_discarded(saved) && !manifest_.finished) throw_unclaimed(saved);
  }
}

}  // namespace millrace::detail
