#pragma once

#include <millrace/engine/batch/record_type.hpp>
#include <millrace/engine/graph/graph.hpp>

#include <memory>
#include <string>
#include <vector>

namespace millrace {
namespace detail {

/// A stream without its record type: the edges by which the next operator will read it.
class Stream {
 public:
  /// Adds a node with no input.
  static Stream source(std::shared_ptr<Graph> graph, Node node, const RecordType& output);

  /// Each adds a node that reads this stream.
  Stream then(Node node, const RecordType& output) const;
  Stream sink(Node node) const;

  /// Each adds an operator that has a parallel part, followed by a single one.
  Stream top_n(const OperatorFactory& make, const RecordType& type) const;
  Stream write(const char* kind, OperatorFactory encode, const RecordType& encoded, Node writer) const;

  Stream united(const Stream& other) const;
  Stream partitioned(Partitioning partitioning, const KeyHasherFactory& make_hasher = {}) const;
  Stream side_output(const std::string& tag, const RecordType& type) const;

  /// Both streams, as the first and the second input of the next operator.
  Stream with_second(Stream second) const;

  /// Puts a combiner where the records of this keyed stream are made. The result is not keyed.
  Stream combined(const OperatorFactory& make, const RecordType& output, bool wants_hashes) const;

  /// Has the helpers that feed this stream's operator go by its name.
  void adopt_helpers() const;

  /// The one operator that makes this stream. `call` is for the error if there are several.
  NodeId id(const char* call) const;
  Node& node(const char* call) const { return graph_->at(id(call)); }

  void set_parallelism(int parallelism) const;

  /// With no tag, malformed records are skipped.
  void tolerate_malformed(const std::string* tag) const;
  void accept_no_replay() const;

 private:
  Stream(std::shared_ptr<Graph> graph, std::vector<Edge> edges) : graph_(std::move(graph)), edges_(std::move(edges)) {}

  std::shared_ptr<Graph> graph_;
  std::vector<Edge> edges_;
};

/// The settings of the operator that a handle stands for.
template <class Handle>
class OperatorHandle {
 public:
  explicit OperatorHandle(Stream stream) : stream_(std::move(stream)) {}

  /// Names the operator in errors, logs, explain() and the job's result.
  Handle name(std::string name) const {
    stream_.node("name").name = std::move(name);
    return static_cast<const Handle&>(*this);
  }

  /// Gives the operator an identity that is unique in its job. Checkpoints then find it however the job changes.
  Handle uid(std::string uid) const {
    stream_.node("uid").uid = std::move(uid);
    return static_cast<const Handle&>(*this);
  }

  /// Overrides the job's parallelism for this operator. Order is kept; a change of parallelism ends a chain.
  Handle set_parallelism(int parallelism) const {
    stream_.set_parallelism(parallelism);
    return static_cast<const Handle&>(*this);
  }

  /// For Millrace's own headers.
  const Stream& untyped() const { return stream_; }

 protected:
  Stream stream_;
};

/// The node of a function whose records may be skipped or diverted if it throws.
inline Node stateless_node(const char* kind) { return {.kind = kind, .on_malformed = OnMalformed::fail}; }

/// Stands for the result of a call that failed a static_assert, so that no more errors follow from the call itself.
struct Mistake {};

template <class In, class Out>
constexpr bool check_output() {
  // Views that came into the job point to memory that the caller keeps. New ones would point into passing records.
  constexpr bool kSafe = !HoldsView<Out> || HoldsView<In>;
  static_assert(kSafe,
                "An operator cannot emit a string_view or a span, which would outlive what it points to; use "
                "std::string or std::vector.");
  return kSafe;
}

}  // namespace detail

/// The end of a stream.
class Sink : public detail::OperatorHandle<Sink> {
 public:
  using OperatorHandle::OperatorHandle;
};

}  // namespace millrace
