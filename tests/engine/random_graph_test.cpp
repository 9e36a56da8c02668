// Random graphs, checked against plain vectors. They must never deadlock, lose a record, or break a promised order.
// Under mpirun, each spans the ranks.

#include "support/support.hpp"

#include <map>
#include <random>

namespace millrace::test {
namespace {

struct Item {
  std::uint64_t path;  ///< Which source and which branches the record came by. Each path is one ordered input.
  std::uint64_t key;
  std::uint64_t value;

  auto operator<=>(const Item&) const = default;
};

enum class Promised : std::uint8_t { path_order, key_order, no_order };

struct Modelled {
  DataStream<Item> stream;
  std::vector<Item> records;
  Promised promised = Promised::path_order;
  bool read = false;
};

class RandomGraph {
 public:
  RandomGraph(Environment& env, unsigned seed) : random_(seed), env_(env) {
    env_.set_parallelism(some_parallelism());
    env_.set_tuning({.batch_records = one_of({1, 3, 2048}),
                     .turn_records = one_of({1, 5, 1000}),
                     .queue_batches = one_of({1, 2, 2}),
                     .exchange_bytes = one_of({1, 4000, 1 << 20})});
    for (std::uint32_t sources = one_of({1, 1, 2}); sources > 0; --sources) add_source();
    for (std::uint32_t steps = 1 + below(8); steps > 0; --steps) add_step();
  }

  void run_and_check() {
    std::vector<std::pair<const Modelled*, Collected<Item>>> outputs;
    for (const Modelled& node : nodes_) {
      if (!node.read || below(4) == 0) outputs.emplace_back(&node, node.stream.collect());
    }
    SCOPED_TRACE(env_.explain());
    env_.execute();
    if (env_.rank() > 0) return;
    for (auto& [node, collected] : outputs) {
      ASSERT_TRUE(normal_form(collected.take(), node->promised) == normal_form(node->records, node->promised));
    }
  }

 private:
  static std::vector<Item> normal_form(std::vector<Item> items, Promised promised) {
    std::ranges::stable_sort(items, {}, [promised](const Item& item) {
      return Item{item.path, promised == Promised::path_order ? 0 : item.key,
                  promised == Promised::no_order ? item.value : 0};
    });
    return items;
  }

  std::uint32_t below(std::size_t limit) { return static_cast<std::uint32_t>(random_() % limit); }
  std::uint32_t one_of(std::initializer_list<std::uint32_t> choices) {
    return std::data(choices)[below(choices.size())];
  }
  int some_parallelism() { return static_cast<int>(one_of({1, 2, 3, 5})); }

  void add(Modelled node) {
    if (below(3) == 0) node.stream.set_parallelism(some_parallelism());
    nodes_.push_back(std::move(node));
  }

  Modelled take_input() {
    Modelled& chosen = below(2) == 0 ? nodes_.back() : nodes_[below(nodes_.size())];
    chosen.read = true;
    return {chosen.stream, chosen.records, chosen.promised};
  }

  void add_source() {
    std::vector<Item> items(below(200));
    for (Item& item : items) item = {nodes_.size(), below(9), below(1000)};
    const auto item_at = [items](std::uint64_t index) { return items[index]; };
    add({below(2) == 0 ? env_.from_collection(items) : env_.generate(items.size(), item_at), items});
  }

  /// Applies a function that turns a record into any number of them, to the stream and to its model.
  template <class Expand>
  static Modelled expanded(const Modelled& input, Expand expand) {
    std::vector<Item> records;
    for (const Item& item : input.records) std::ranges::copy(expand(item), std::back_inserter(records));
    const auto emit_all = [expand](const Item& item, auto& out) {
      for (const Item& made : expand(item)) out.emit(made);
    };
    return {input.stream.template flat_map<Item>(emit_all), records, input.promised};
  }

  static Modelled on_branch(const Modelled& input, std::uint64_t branch) {
    return expanded(input, [branch](const Item& item) {
      return std::vector{Item{item.path * 1000 + branch, item.key, item.value}};
    });
  }

  static Modelled multiplied(const Modelled& input) {
    return expanded(input, [](const Item& item) {
      return std::vector(item.value % 97 == 0 ? 12 : item.value % 3, Item{item.path, item.key, item.value + 1});
    });
  }

  static Item fold(const Item& a, const Item& b) { return {a.path, a.key, (a.value * 31 + b.value) % 1'000'003}; }
  static Item sum(const Item& a, const Item& b) { return {a.path, a.key, a.value + b.value}; }

  /// A rolling fold shows any change of order. Where none is promised, a final sum shows any loss.
  static Modelled keyed(const Modelled& input) {
    const bool ordered = input.promised != Promised::no_order;
    std::map<std::pair<std::uint64_t, std::uint64_t>, Item> state;
    std::vector<Item> records;
    for (const Item& item : input.records) {
      const auto [entry, fresh] = state.try_emplace({item.path, item.key}, item);
      if (!fresh) entry->second = (ordered ? fold : sum)(entry->second, item);
      if (ordered) records.push_back(entry->second);
    }
    const auto by_key = input.stream.key_by(&Item::path, &Item::key);
    if (ordered) return {by_key.reduce(fold), records, Promised::key_order};
    for (const auto& [key, total] : state) records.push_back(total);
    return {by_key.until_end().reduce(sum), records, Promised::key_order};
  }

  static Modelled united(Modelled first, const Modelled& second) {
    first.records.insert(first.records.end(), second.records.begin(), second.records.end());
    return {first.stream.union_with(second.stream), first.records, std::max(first.promised, second.promised)};
  }

  void add_step() {
    Modelled input = take_input();
    const std::uint32_t shape = below(8);
    if (shape < 3) {
      const Modelled other = take_input();
      input = united(on_branch(input, 2 * nodes_.size()), on_branch(other, 2 * nodes_.size() + 1));
    } else if (shape == 3) {
      input = united(input, input);
      input.promised = Promised::no_order;  // The two copies cannot be told apart.
    } else if (shape == 4) {
      input = {input.stream.rebalance(), input.records, Promised::no_order};
    }
    add(below(2) == 0 ? keyed(input) : multiplied(input));
  }

  std::mt19937 random_;
  Environment& env_;
  std::vector<Modelled> nodes_;
};

class RandomGraphs : public testing::TestWithParam<unsigned> {};

TEST_P(RandomGraphs, MatchAPlainLoop) {
  for (unsigned seed = GetParam(); seed < GetParam() + 50; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    ASSERT_EQ(run(0, nullptr,
                  [seed](Environment& env) { RandomGraph(env.set_log_level(LogLevel::error), seed).run_and_check(); }),
              0);
  }
}

INSTANTIATE_TEST_SUITE_P(FromSeed, RandomGraphs, testing::Range(0U, 300U, 50U));

}  // namespace
}  // namespace millrace::test
