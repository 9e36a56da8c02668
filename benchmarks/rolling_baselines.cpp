// The rolling workloads as a one-thread loop, and as a TBB flow graph.

#include "plain.hpp"

#include <tbb/flow_graph.h>
#include <tbb/global_control.h>

#include <deque>

namespace bench {
namespace {

template <class Plain>
Totals loop(const Setup& setup) {
  Plain plain;
  Totals totals;
  for (u64 index = 0; index < setup.records; ++index) {
    plain.produce(setup, index, [&](Plain::Record&& record) { totals.add(plain.update(std::move(record))); });
  }
  return totals;
}

/// Slices of the input are produced and partitioned in parallel, put back in order, and folded by a serial node for
/// each partition. A limiter bounds the slices in flight.
template <class Plain>
Totals flow_graph(const Setup& setup) {
  namespace flow = tbb::flow;
  using Record = Plain::Record;
  struct Slice {
    u64 number;
    std::vector<std::vector<Record>> partitions;
    std::atomic<std::size_t> unread;
  };
  using SlicePointer = std::shared_ptr<Slice>;
  constexpr u64 kSliceInputs = 2048;

  const auto partitions = static_cast<std::size_t>(setup.parallelism);
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism, partitions);
  flow::graph graph;
  u64 next = 0;
  flow::input_node<u64> numbers(graph, [&](tbb::flow_control& control) {
    if (next * kSliceInputs >= setup.records) control.stop();
    return next++;
  });
  flow::limiter_node<u64> limiter(graph, 4 * partitions);
  flow::function_node<u64, SlicePointer> produce(graph, flow::unlimited, [&](u64 number) {
    auto slice = std::make_shared<Slice>(number, std::vector<std::vector<Record>>(partitions), partitions);
    for (auto& partition : slice->partitions) partition.reserve(kSliceInputs);
    Plain producer;
    for (u64 index = number * kSliceInputs; index < std::min(setup.records, (number + 1) * kSliceInputs); ++index) {
      producer.produce(setup, index, [&](Record&& record) {
        const u64 hash = absl::HashOf(Plain::key(record));
        slice->partitions[((hash >> 32) * partitions) >> 32].push_back(std::move(record));
      });
    }
    return slice;
  });
  flow::sequencer_node<SlicePointer> in_order(graph, [](const SlicePointer& slice) { return slice->number; });
  flow::function_node<SlicePointer, SlicePointer, flow::rejecting> to_all(
      graph, flow::serial, [](const SlicePointer& slice) { return slice; });

  struct alignas(64) Partition {
    Plain plain;
    Totals totals;
  };
  std::deque<Partition> states(partitions);
  std::deque<flow::function_node<SlicePointer>> folds;
  for (std::size_t index = 0; index < partitions; ++index) {
    folds.emplace_back(graph, flow::serial, [&, index](const SlicePointer& slice) {
      Partition& own = states[index];
      for (Record& record : slice->partitions[index]) own.totals.add(own.plain.update(std::move(record)));
      if (--slice->unread == 0) limiter.decrementer().try_put({});
    });
    make_edge(to_all, folds.back());
  }
  make_edge(numbers, limiter);
  make_edge(limiter, produce);
  make_edge(produce, in_order);
  make_edge(in_order, to_all);
  numbers.activate();
  graph.wait_for_all();

  Totals totals;
  for (const Partition& own : states) totals = {totals.count + own.totals.count, totals.checksum + own.totals.checksum};
  return totals;
}

const Registration kRollingBaselines[] = {
    {"reduce_small/loop", loop<PlainReduce<kFewKeys>>},
    {"reduce_small/tbb", flow_graph<PlainReduce<kFewKeys>>},
    {"reduce_large/loop", loop<PlainReduce<kManyKeys>>},
    {"reduce_large/tbb", flow_graph<PlainReduce<kManyKeys>>},
    {"word_count/loop", loop<PlainWordCount>, "text.txt"},
    {"word_count/tbb", flow_graph<PlainWordCount>, "text.txt"},
    {"json_max_by/loop", loop<PlainJsonMaxBy>, "logs.jsonl"},
    {"json_max_by/tbb", flow_graph<PlainJsonMaxBy>, "logs.jsonl"},
};

}  // namespace
}  // namespace bench
