#pragma once

// The job-graph compiler and its result, the plan: plain data that says what runs where.

#include <millrace/engine/graph/graph.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace millrace::detail {

/// How records get from one operator's subtasks to the next one's.
enum class Route : std::uint8_t {
  chained,     ///< By a call, within one subtask.
  by_key,      ///< To the owner of the key's hash.
  by_turn,     ///< A whole turn goes to one consumer.
  by_subtask,  ///< Each producer feeds one consumer.
  round_robin,
  broadcast,
};

struct Link {
  Edge edge;
  Route route = Route::chained;
  bool in_turns = false;  ///< Batches carry turn numbers, and consumers read them in that order.
  bool timed = false;
  bool ignores_turns = false;  ///< Nothing downstream can tell the order of the turns, so each subtask feeds its own.
};

/// Which of a stream's records have event time.
enum class Timing : std::uint8_t { none, partial, full };

/// What the operators downstream of some point want to know.
struct TimeNeeds {
  bool time = false;
  bool own_watermarks = false;
  bool every_watermark = false;
  bool drops_late = false;
};

/// The id of a step that the compiler has added. It has no state.
inline constexpr NodeId kAddedStep = ~NodeId{0};

struct Step {
  Node node;
  NodeId id = kAddedStep;     ///< That of the graph's node, and so the same at any parallelism.
  std::vector<Link> links{};  ///< Takes the place of node.inputs.
  int parallelism = 1;
  Order order = Order::turns;
  bool keeps_hashes = false;        ///< Its output carries key hashes, because a wider operator downstream needs them.
  bool needs_full_batches = false;  ///< It or an operator downstream has SinkRole::pays_per_batch.
  std::size_t stage = 0;

  Timing timing = Timing::none;
  bool mixes_inputs = false;  ///< Its records come from inputs that have different watermarks.
  TimeNeeds input_needs{};
  TimeNeeds output_needs{};
  std::optional<NodeId> origin{};  ///< For with_event_time(): its source.
  bool tracks_splits = false;      ///< For with_event_time() and its source: each partition or file has a watermark.
  bool aligned = false;            ///< For a source: it may be held back.
  bool feeds_event_time = false;   ///< For a source: it is the origin of a with_event_time().

  bool has_timed_input() const { return std::ranges::any_of(links, &Link::timed); }

  /// Whether it is a source whose subtasks take turns on one input.
  bool shares_input() const { return links.empty() && order == Order::turns; }

  /// Whether it is a source whose subtasks each read an input of their own. Those may block without warning.
  bool has_input_per_subtask() const { return links.empty() && node.order == Order::by_subtask; }

  bool is_endless_source() const { return node.source.endless && node.source.endless(); }

  /// Whether watermarks come to it, or from it if it makes them.
  bool follows_time() const { return node.time.assigns ? output_needs.time : input_needs.time && has_timed_input(); }
};

/// Operators that run as one subtask. The first is fed by a source or by channels, and calls the others.
struct Stage {
  std::vector<NodeId> steps;
  int parallelism = 1;
};

/// Steps and stages both come after their inputs.
struct Plan {
  /// The place in `steps` of the one with this Step::id.
  std::optional<NodeId> find(NodeId id) const {
    const auto found = std::ranges::find(steps, id, &Step::id);
    return found == steps.end() || id == kAddedStep ? std::nullopt
                                                    : std::optional(static_cast<NodeId>(found - steps.begin()));
  }

  std::vector<Step> steps;
  std::vector<Stage> stages;
};

/// `parallelism` is the job's in each of its processes. Throws Error if the graph cannot run.
Plan compile(const Graph& graph, int parallelism, int ranks = 1);

/// Throws Error unless `parallelism` is one that a job or an operator may have.
void check_parallelism(int parallelism);

/// Such as "by key".
std::string_view describe(Route route);

std::string explain(const Plan& plan);
std::string explain_as_graphviz(const Plan& plan);

}  // namespace millrace::detail
