#include <millrace/engine/graph/graph.hpp>

#include <millrace/engine/base/error.hpp>

namespace millrace::detail {
namespace {

void require_open(const Graph& graph) {
  if (graph.executed) {
    throw Error("this stream belongs to a job that has been executed. Start the next job from a new source.");
  }
}

}  // namespace

void Node::release_functions() {
  make_operator = {};
  prepare = nullptr;
  elsewhere = nullptr;
  source = {};
}

NodeId Graph::add(Node node) {
  require_open(*this);
  nodes.push_back(std::move(node));
  return nodes.size() - 1;
}

Node& Graph::at(NodeId id) {
  require_open(*this);
  return nodes[id];
}

std::size_t Graph::side_port(NodeId id, const std::string& tag, const RecordType& type) {
  std::vector<Port>& ports = at(id).ports;
  for (std::size_t port = 1; port < ports.size(); ++port) {
    if (ports[port].tag != tag) continue;
    if (ports[port].type != &type)
      throw Error("two side outputs of different types are named \"{}\". Rename one.", tag);
    return port;
  }
  ports.push_back({&type, tag});
  return ports.size() - 1;
}

}  // namespace millrace::detail
