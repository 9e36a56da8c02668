#include <millrace/engine/checkpoint/catalog.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/key.hpp>
#include <millrace/engine/base/running_hash.hpp>
#include <millrace/engine/io/file_system.hpp>
#include <millrace/engine/serialization/codec.hpp>

#include <set>

namespace millrace::detail {
namespace {

std::uint64_t hash_of_program() {
  const std::unique_ptr<File> program =
      FileSystem::local()->open("/proc/self/exe", FileSystem::Mode::read, "the program");
  RunningHash hash;
  read_start(*program, program->size(), [&hash](std::string_view piece) { hash.add(piece); });
  return hash.value();
}

}  // namespace

Catalog::Catalog(const Graph& graph) : graph_(graph), headings_(graph.nodes.size()) {
  for (NodeId node = 0; node < nodes(); ++node) {
    const Node& named = graph.nodes[principal(node)];
    headings_[node] = {.id = named.uid,
                       .part = principal(node) == node ? "" : graph.nodes[node].kind,
                       .has_uid = !named.uid.empty(),
                       .kind = named.kind,
                       .name = named.name};
    if (spec(node) == nullptr) continue;
    headings_[node].subject = spec(node)->subject;
    headings_[node].settings = spec(node)->settings;
  }
  assign_ids();
  find_upstream();
  for (NodeId node = 0; node < nodes() && program_ == 0; ++node) {
    if (has_twin(node)) program_ = fingerprint();
  }
}

void Catalog::assign_ids() {
  std::set<std::string> uids;
  std::map<std::string, std::set<NodeId>> by_kind;
  for (NodeId node = 0; node < nodes(); ++node) {
    if (headings_[node].has_uid) uids.insert(headings_[node].id);
    if (!headings_[node].has_uid && spec(node) != nullptr) by_kind[headings_[node].kind].insert(principal(node));
  }
  std::map<NodeId, std::string> ids;
  for (const auto& [kind, principals] : by_kind) {
    // A uid that takes over one of these ids leaves the others as they were.
    const bool alone = principals.size() == 1 && std::ranges::none_of(uids, [&](const std::string& uid) {
                         return uid == kind || uid.starts_with(kind + '#');
                       });
    int number = 0;
    for (const NodeId node : principals) {
      do {
        ids[node] = alone ? kind : fmt::format("{}#{}", kind, ++number);
      } while (uids.contains(ids[node]));
    }
  }
  for (NodeId node = 0; node < nodes(); ++node) {
    if (!headings_[node].has_uid && spec(node) != nullptr) headings_[node].id = ids[principal(node)];
  }
}

void Catalog::find_upstream() {
  for (NodeId node = 0; node < nodes(); ++node) {
    std::set<std::string> ids;
    for (const Edge& edge : graph_.nodes[node].inputs) {
      const SavedOperator& input = headings_[edge.from];
      ids.insert(input.upstream.begin(), input.upstream.end());
      if (has_data(edge.from) && principal(edge.from) != principal(node)) ids.insert(input.id);
    }
    headings_[node].upstream.assign(ids.begin(), ids.end());
  }
}

SavedOperator Catalog::heading(NodeId node) const {
  const std::scoped_lock lock(mutex_);
  return headings_[node];
}

void Catalog::note_kept(NodeId node, const std::string& state_name) {
  const std::scoped_lock lock(mutex_);
  if (!headings_[node].id.empty()) return;
  const std::string id = headings_[node].kind + ':' + state_name;
  if (std::ranges::contains(headings_, id, &SavedOperator::id))
    throw Error("another {} keeps a state named \"{}\" too. Rename one, or give each operator a uid().",
                headings_[node].kind, state_name);
  headings_[node].id = id;
}

bool Catalog::has_twin(NodeId node) const {
  const auto traits = [this](NodeId each) {
    const SavedOperator& heading = headings_[each];
    std::vector<Schema> schemas;
    for (const StateSpec::SectionSpec& section : spec(each)->sections) schemas.push_back(section.schema());
    return std::tuple(heading.kind, heading.part, heading.name, heading.subject, heading.settings, heading.upstream,
                      schemas);
  };
  const auto candidate = [this](NodeId each) { return has_data(each) && !headings_[each].has_uid; };
  for (NodeId other = 0; candidate(node) && other < nodes(); ++other) {
    if (other != node && candidate(other) && traits(other) == traits(node)) return true;
  }
  return false;
}

std::uint64_t Catalog::fingerprint() const {
  Encoder all;
  for (const Node& node : graph_.nodes) {
    all.write(node.kind);
    all.write(node.make_operator.signature());
    for (const Edge& edge : node.inputs) encode(all, std::pair(edge.from, edge.port));
  }
  static const std::uint64_t build = hash_of_program();
  encode(all, build);
  return hash_bytes(all.bytes());
}

}  // namespace millrace::detail
