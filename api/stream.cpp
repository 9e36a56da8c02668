#include <millrace/api/stream.hpp>

#include <millrace/engine/base/dead_letter.hpp>
#include <millrace/engine/base/error.hpp>
#include <millrace/engine/graph/plan.hpp>

namespace millrace::detail {

Stream Stream::source(std::shared_ptr<Graph> graph, Node node, const RecordType& output) {
  return Stream(std::move(graph), {}).then(std::move(node), output);
}

Stream Stream::then(Node node, const RecordType& output) const {
  node.inputs = edges_;
  node.ports = {{&output}};
  return {graph_, {{graph_->add(std::move(node))}}};
}

Stream Stream::sink(Node node) const {
  node.inputs = edges_;
  node.is_sink = true;
  return {graph_, {{graph_->add(std::move(node))}}};
}

Stream Stream::top_n(const OperatorFactory& make, const RecordType& type) const {
  const Stream candidates = then({.kind = "candidates",
                                  .make_operator = make,
                                  .width = Width::input,
                                  .order = Order::none,
                                  .is_helper = true,
                                  .waits_for_end = true},
                                 type);
  Stream best = candidates.then(
      {.kind = "top_n", .make_operator = make, .width = Width::exactly_one, .order = Order::turns}, type);
  candidates.node("top_n").owner = best.id("top_n");
  return best;
}

Stream Stream::write(const char* kind, OperatorFactory encode, const RecordType& encoded, Node writer) const {
  Stream encoder = then(
      {.kind = kind, .make_operator = std::move(encode), .width = Width::job_unless_ranked, .is_sink = true}, encoded);
  writer.width = Width::exactly_one;
  writer.is_helper = true;
  writer.owner = encoder.id(kind);
  encoder.sink(std::move(writer));
  return encoder;
}

Stream Stream::united(const Stream& other) const {
  if (other.graph_ != graph_) throw Error("these streams belong to different jobs. Make both from one Environment.");
  Stream both = *this;
  both.edges_.insert(both.edges_.end(), other.edges_.begin(), other.edges_.end());
  return both;
}

Stream Stream::partitioned(Partitioning partitioning, const KeyHasherFactory& make_hasher) const {
  Stream result = *this;
  for (Edge& edge : result.edges_) {
    edge.partitioning = partitioning;
    edge.make_hasher = make_hasher;
  }
  return result;
}

Stream Stream::side_output(const std::string& tag, const RecordType& type) const {
  const NodeId from = id("side_output");
  return {graph_, {{from, graph_->side_port(from, tag, type)}}};
}

Stream Stream::with_second(Stream second) const {
  for (Edge& edge : second.edges_) edge.input = 1;
  return united(second);
}

Stream Stream::combined(const OperatorFactory& make, const RecordType& output, bool wants_hashes) const {
  const Node node{.kind = "combine",
                  .make_operator = make,
                  .width = Width::input,
                  .is_helper = true,
                  .time = {.reads = true, .handles_ticks = true},
                  .gathers = true};
  Stream result(graph_, {});
  // The edge may keep its hasher, so that the combiner is given hashes, but it moves no record to another subtask.
  for (const Edge& edge : edges_)
    result = result.united(
        Stream(graph_, {{edge.from, edge.port, Partitioning::forward, wants_hashes ? edge.make_hasher : nullptr}})
            .then(node, output));
  return result;
}

void Stream::adopt_helpers() const {
  for (const Edge& edge : node("name").inputs) {
    Node& input = graph_->at(edge.from);
    if (input.is_helper && !input.owner) input.owner = id("name");
  }
}

NodeId Stream::id(const char* call) const {
  if (edges_.size() != 1)
    throw Error("{}() applies to one operator, and a union is none. Call it before union_with().", call);
  return edges_.front().from;
}

void Stream::tolerate_malformed(const std::string* tag) const {
  const char* const call = tag != nullptr ? "malformed_to" : "skip_malformed";
  Node& target = node(call);
  if (target.on_malformed == OnMalformed::unsupported) {
    throw Error("{}() does not apply to {}. Call it on a source that parses, or on map, filter, flat_map or process.",
                call, target.kind);
  }
  target.on_malformed = tag != nullptr ? OnMalformed::divert : OnMalformed::skip;
  if (tag != nullptr) target.dead_letter_port = graph_->side_port(id(call), *tag, kRecordType<DeadLetter>);
}

void Stream::accept_no_replay() const {
  Node& target = node("without_replay");
  if (!target.inputs.empty()) throw Error("without_replay() does not apply to {}. Call it on the source.", target.kind);
  target.source.may_lose_input = true;
}

void Stream::set_parallelism(int parallelism) const {
  check_parallelism(parallelism);
  node("set_parallelism").parallelism = parallelism;
}

}  // namespace millrace::detail
