// The jobs of mpi_test.py. Each is run both alone and under mpirun.

#include <millrace/kafka.hpp>

#include <sys/resource.h>

#include <atomic>
#include <map>
#include <numeric>
#include <set>
#include <thread>

namespace {

using namespace millrace;
using namespace std::chrono_literals;
using Entry = std::tuple<std::string, std::int64_t>;

struct Sale {
  std::string shop;
  std::int64_t price = 0;
};
MILLRACE_RECORD(Sale, shop, price)

/// A value that is lost, doubled or out of order changes every later result.
Entry fold(const Entry& so_far, const Entry& next) {
  return {std::get<0>(next), (std::get<1>(so_far) * 31 + std::get<1>(next)) % 1'000'003};
}

DataStream<Entry> entries(Environment& env, std::uint64_t count) {
  return env.generate(count, [](std::uint64_t index) { return Entry(fmt::format("key{}", index % 50), index); })
      .name("entries");
}

void print_totals(const DataStream<Entry>& stream) {
  stream.key_by<0>().until_end().reduce(fold).name("totals").top_n<0>(1000).write_lines("-");
}

void sales(Environment& env, const std::string& file) {
  print_totals(env.read_csv<Sale>(file).map([](const Sale& sale) { return Entry(sale.shop, sale.price); }));
  env.execute();
}

void places(Environment& env, const std::string& /*unused*/) {
  struct Place {
    void open(RuntimeContext& context) {
      place = fmt::format("{}/{}@{}", context.subtask_index(), context.parallelism(), rank);
    }
    Entry operator()(int number) const { return {place, number}; }

    int rank;
    std::string place{};
  };
  std::vector<int> numbers(600);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto placed = env.from_collection(numbers).map(Place{env.rank()});
  auto collected = placed.collect();
  auto pulled = placed.pull();
  const Job job = env.execute_async();
  std::size_t pulls = 0;
  while (pulled.next()) ++pulls;
  const JobResult result = job.wait();
  std::set<std::string> seen;
  std::vector<int> in_order;
  for (const auto& [place, number] : collected.take()) {
    seen.insert(place);
    in_order.push_back(static_cast<int>(number));
  }
  fmt::print("rank {}: {} mapped, {} pulled, in order {}, {}\n", env.rank(), result.at("map").records_in(), pulls,
             in_order == numbers, to_text(seen));
}

/// The input that is far behind is quiet for a while, on rank 0. The other must wait for it on every rank.
void drift(Environment& env, const std::string& /*unused*/) {
  const auto time_of = [](const Entry& entry) { return Timestamp(Duration(std::get<1>(entry))); };
  const auto quiet = env.from_source<Entry>([](Collector<Entry>& /*out*/) { return true; }).set_parallelism(1);
  const auto eager =
      env.from_source<Entry>([next = 0](Collector<Entry>& out) mutable { return out.emit("eager", ++next), true; })
          .set_parallelism(env.ranks())
          .name("eager");
  const auto watermarks = ascending().max_drift(10ms);
  quiet.with_event_time(time_of, watermarks)
      .union_with(eager.with_event_time(time_of, watermarks))
      .key_by<0>()
      .window(tumbling(1s))
      .drop_late()
      .count()
      .discard();
  const Job job = env.execute_async();
  if (env.rank() == 0) {
    const auto is_held = [](const SubtaskMetrics& subtask) {
      return subtask.held_back > 300ms && subtask.records_out < 100'000;
    };
    while (!std::ranges::all_of(job.metrics().at("eager").subtasks, is_held)) std::this_thread::sleep_for(10ms);
  }
  job.stop();
}

void endless(Environment& env, const std::string& /*unused*/) {
  entries(env, std::uint64_t{1} << 60)
      .map([rank = env.rank()](Entry entry) {
        if (rank == 1) std::this_thread::sleep_for(1ms);
        return entry;
      })
      .name("slow on rank 1")
      .key_by<0>()
      .reduce(fold)
      .discard();
  env.execute();
}

/// The last rank throws `times` times, each some way into the input.
void failing(Environment& env, const std::string& times) {
  static std::atomic<int> failures = 0;
  const auto check = [limit = env.rank() + 1 == env.ranks() ? std::stoi(times) : 0](Entry entry) {
    std::this_thread::sleep_for(std::get<1>(entry) % 20 == 0 ? 100us : 0us);
    if (failures < limit && std::get<1>(entry) > 3000 * (failures + 1)) throw Error("failure {}.", ++failures);
    return entry;
  };
  print_totals(entries(env, 20'000).map(check).name("check"));
  env.set_restarts({.limit = env.restarts().limit, .first_delay = 1ms}).execute();
}

/// As it would be written for one process.
void takes_a_few(Environment& env, const std::string& kept) {
  const auto pulled = entries(env, std::uint64_t{1} << 60).key_by<0>().reduce(fold).pull();
  const Job job = env.execute_async();
  int pulls = 0;
  while (pulls < 1000 && pulled.next()) ++pulls;
  const std::jthread drainer([&pulled] {
    try {
      while (!pulled.next_batch().empty()) {
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it was cancelled
    }
  });
  job.checkpoint(kept);
  job.cancel();
  if (pulls > 0) fmt::print("{} pulled\n", pulls);
}

/// Rank 0 fails at once, and so races with its own order to launch.
void fails_to_open(Environment& env, const std::string& /*unused*/) {
  struct Refusing {
    static void open(RuntimeContext& context) {
      if (context.subtask_index() == 0) throw Error("not today.");
    }
    void operator()(const Entry& /*entry*/) const {}
  };
  int refusals = 0;
  for (int attempt = 0; attempt < 30; ++attempt) {
    try {
      entries(env, 10).sink_to(Refusing{});
      env.set_parallelism(8).execute();
    } catch (const Error& error) {
      refusals += std::string_view(error.what()).ends_with("not today.") ? 1 : 0;
    }
  }
  fmt::print("{} refusals\n", refusals);
}

void mistaken(Environment& env, const std::string& mistake) {
  struct Unnamed {
    std::string text;
  };
  struct Pointing {
    std::reference_wrapper<const std::string> text;
  };
  const auto make = [](const Entry& entry) { return Unnamed{std::get<0>(entry)}; };
  const auto stream = entries(env, 10);
  stream.discard();
  if (mistake == "graph" && env.rank() == 1) stream.name("other");
  if (mistake == "throws" && env.rank() == 1) throw std::runtime_error("no licence");
  if (mistake == "leaves" && env.rank() == 1) return void(env.explain());
  if (mistake == "type") stream.map(make).rebalance().sink_to([](const Unnamed& /*record*/) {});
  if (mistake == "pointer")
    stream.map([&mistake](const Entry& /*entry*/) { return Pointing{mistake}; }).for_each([](Pointing /*record*/) {});
  if (mistake == "push") env.from_source(PushSource<int>()).discard();
  env.execute();
}

void copy_topic(Environment& env, const std::string& servers) {
  const kafka::Source topic({.servers = servers, .topics = {"in"}, .group = "ranks", .commit_interval = 50ms});
  env.read(topic).key_by(std::identity{}).count().write_lines("-");
  env.execute();
}

/// Records of 1 KB go to a sink that is slow on the last rank. Each rank then says how much memory it has needed.
void slow_sink(Environment& env, const std::string& count) {
  struct Check {
    void open(RuntimeContext& context) { in_order = context.counter("in order"); }
    void operator()(const Entry& entry) {
      const std::int64_t number = std::get<1>(entry);
      if (number == 100 * seen[number % 100]++ + number % 100) in_order.add();
      if (is_slow && ++calls % 20 == 0) std::this_thread::sleep_for(500us);
    }

    bool is_slow;
    int calls = 0;
    std::map<std::int64_t, std::int64_t> seen{};
    CounterMetric in_order{};
  };
  env.generate(std::stoull(count), [](std::uint64_t index) { return Entry(std::string(1000, 'x'), index); })
      .key_by([](const Entry& entry) { return std::get<1>(entry) % 100; })
      .sink_to(Check{env.rank() + 1 == env.ranks()});
  const JobResult result = env.execute();
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{} in order, peak {} KB\n", result.at("sink_to").counter("in order"), usage.ru_maxrss);
}

}  // namespace

int main(int argc, char** argv) {
  return run(argc, argv, [](Environment& env, Arguments& arguments) {
    const std::map<std::string, void (*)(Environment&, const std::string&)> jobs{{"sales", sales},
                                                                                 {"places", places},
                                                                                 {"drift", drift},
                                                                                 {"endless", endless},
                                                                                 {"failing", failing},
                                                                                 {"mistaken", mistaken},
                                                                                 {"takes_a_few", takes_a_few},
                                                                                 {"fails_to_open", fails_to_open},
                                                                                 {"copy_topic", copy_topic},
                                                                                 {"slow_sink", slow_sink}};
    std::string job;
    std::optional<std::string> detail;
    arguments.positional("job", job, "Which job to run").positional("detail", detail, "What that job needs").parse();
    jobs.at(job)(env, detail.value_or(""));
  });
}
