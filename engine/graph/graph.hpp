#pragma once

// The logical graph: what the API calls record, before anything is checked or started.

#include <millrace/engine/base/input_progress.hpp>
#include <millrace/engine/graph/operator_factory.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace millrace::detail {

class KeyHasher;
class Restored;
struct RecordType;

using NodeId = std::size_t;
using KeyHasherFactory = std::function<std::unique_ptr<KeyHasher>()>;

/// What keeps a stream's records in order. It decides how they may move between subtasks.
enum class Order : std::uint8_t {
  turns,       ///< One order for the whole stream. Each numbered turn is on one subtask.
  by_key,      ///< Each key's records are in order on one subtask.
  by_subtask,  ///< Each subtask has an order of its own.
  none,
};

/// How the user asked records to reach an operator.
enum class Partitioning : std::uint8_t { forward, keyed, rebalance, broadcast };

/// How a node's parallelism is chosen when the user has set none.
enum class Width : std::uint8_t {
  job,
  one,                ///< The user may raise it.
  exactly_one,        ///< The user may not.
  input,              ///< That of its one input, so that the two chain.
  job_unless_ranked,  ///< The job's, but one after an operator that gathers the whole stream and gives it a new order.
};

/// One output of a node. Port 0 is the main one, and the others are side outputs.
struct Port {
  const RecordType* type = nullptr;
  std::string tag{};
};

/// One input of a node. A union is several of them.
struct Edge {
  NodeId from = 0;
  std::size_t port = 0;
  Partitioning partitioning = Partitioning::forward;
  KeyHasherFactory make_hasher{};
  std::uint8_t input = 0;  ///< 1 if it leads to the second input of an operator that has two.
};

/// What becomes of a record that cannot be parsed, or whose function throws.
enum class OnMalformed : std::uint8_t {
  unsupported,  ///< The job fails, and the operator offers nothing else.
  fail,
  skip,
  divert,
};

/// The ordered inputs within a source that can each have a watermark.
enum class Splits : std::uint8_t { none, files, partitions };

/// What a with_event_time() asks of its source and of the plan.
struct AssignerRole {
  bool needs_whole_input = false;  ///< Its watermark is no running maximum, and cannot be worked out in parallel.
  bool wants_files = false;
  bool wants_source_watermarks = false;
  bool times_silences = false;
  bool aligns = false;
};

/// What an operator has to do with event time. One that has nothing passes timestamps and watermarks on.
struct TimeRole {
  bool reads = false;          ///< Looks at timestamps or watermarks, if there are any.
  bool handles_ticks = false;  ///< Passes watermarks on itself, after what they make it emit.
  bool assigns = false;        ///< Its output has event time, whether its input has or not.
  bool drops = false;          ///< Its output has none.
  bool requires_event_time = false;
  bool judges = false;  ///< Decides whether records are late.
  bool fails_on_late = false;
  bool drops_late = false;
  bool sees_every_watermark = false;       ///< Could tell if two in a row were merged.
  std::optional<AssignerRole> assigner{};  ///< Set by with_event_time(), which must follow one source.
};

/// For a source that commits its position to the system that it reads, as Kafka's does.
struct CommitPolicy {
  std::chrono::milliseconds interval;  ///< Between checkpoints, if the job stores none.
  bool waits_for_state;                ///< Commit nothing past a record that is held in state which is not stored.
};

/// What the engine knows of a node that has no inputs.
struct SourceRole {
  std::function<bool(const std::string& path)> reads_file{};
  std::function<InputProgress()> progress{};  ///< Any thread may call it.
  std::function<bool()> endless{};            ///< Valid once the node is prepared.
  /// For a job that had finished: what has changed in the input since, if anything has.
  std::function<std::optional<std::string>(const Restored&)> change_since{};
  std::optional<CommitPolicy> commits{};
  Splits splits = Splits::none;
  std::function<std::string(std::int64_t partition)> name_partition{};  ///< Any thread may call it.
  bool may_lose_input = false;                                          ///< The user knows that it cannot replay.
  bool exports_turns = false;  ///< Subtasks in other processes can work on its one ordered input.
};

/// What the engine knows of a node that records leave the job by.
struct SinkRole {
  bool is_transactional = false;  ///< What it has committed cannot be taken back.
  std::string writes_file{};
  bool pays_per_batch = false;  ///< A call may be slow however few its records, so smaller batches would not help.
  bool needs_reader = false;    ///< Waits for the caller to read its results, which execute() would never let happen.
  bool is_result = false;       ///< Its state is what the job returns, even when it had already finished.
};

struct Node {
  std::string kind;                 ///< The call that made it, such as "map".
  OperatorFactory make_operator{};  ///< Called once for each subtask. Without one, the node passes batches on.
  std::vector<Edge> inputs{};
  std::vector<Port> ports{};
  std::string name{};
  std::string uid{};
  std::optional<int> parallelism{};
  Width width = Width::job;
  std::optional<Order> order{};  ///< Set by a node whose output does not keep its input's order.
  bool is_sink = false;
  bool is_helper = false;         ///< An inner part of one of the user's operators, left out of the job's result.
  std::optional<NodeId> owner{};  ///< The operator whose name a helper goes by.
  bool waits_for_end = false;     ///< Emits only at the end of its input, so that a stop leaves its output incomplete.
  /// Runs before any thread starts, and again before a restart. Throws to refuse the job.
  std::function<void(bool has_saved_state)> prepare{};
  bool starts_stage = false;  ///< Works between batches too, and so is not chained to a source that may be waiting.
  OnMalformed on_malformed = OnMalformed::unsupported;
  std::size_t dead_letter_port = 0;
  TimeRole time{};
  bool gathers = false;  ///< Holds output until the end of each turn, and emits less if turns are long.

  // For a job in several processes.
  bool serves_host = false;           ///< The host program's threads call it, so it cannot span processes.
  std::function<void()> elsewhere{};  ///< Runs in place of `prepare`, if this process will not run it.

  SourceRole source{};
  SinkRole sink{};

  bool ends_event_time() const { return waits_for_end || time.drops; }

  /// Lets go of the users' functions and the inputs, once the job has ended.
  void release_functions();
};

/// Nodes in the order of their making, so each comes after its inputs.
struct Graph {
  std::vector<Node> nodes{};
  bool executed = false;

  NodeId add(Node node);
  Node& at(NodeId id);

  /// The port of side output `tag`, which is added on first use.
  std::size_t side_port(NodeId id, const std::string& tag, const RecordType& type);
};

}  // namespace millrace::detail
