// Jobs for web_test.py, chosen by --job.

#include <millrace/kafka.hpp>
#include <millrace/millrace.hpp>

#include <functional>
#include <iostream>
#include <map>
#include <thread>

namespace {

using namespace millrace;
using namespace std::chrono_literals;
using Numbers = DataStream<std::int64_t>;

std::int64_t same(std::int64_t number) { return number; }

Numbers chain(Numbers numbers, const char* name, int length) {
  for (int step = 1; step <= length; ++step) numbers = numbers.map(same).name(fmt::format("{} {}", name, step));
  return numbers;
}

Numbers skewed_maxima(const Numbers& numbers) {
  return numbers.key_by([](std::int64_t number) { return number % 10 == 0 ? number % 1000 : 0; }).max();
}

Numbers endless(Environment& env, const char* name) {
  return env.generate(std::uint64_t{1} << 60, [](std::uint64_t index) { return static_cast<std::int64_t>(index); })
      .name(name);
}

/// Over 30 operators.
void large(Environment& env) {
  const Numbers clicks = chain(endless(env, "clicks"), "clean", 4);
  const Numbers both = skewed_maxima(clicks.union_with(chain(endless(env, "views"), "enrich", 2)));
  chain(both, "audit", 3).discard();
  const Numbers scored = chain(both, "score", 5)
                             .map([](std::int64_t number) {
                               std::this_thread::sleep_for(std::chrono::microseconds(50));
                               return number;
                             })
                             .name("look up a very long name in a remote service");
  chain(skewed_maxima(scored.union_with(clicks)), "format", 10).discard();
  env.execute("large");
}

constexpr const char* kAwkward = "<img src=x id=injected> \"a\\b\"\n\xFF";

struct Measured {
  void open(RuntimeContext& context) {
    context.counter(kAwkward).add(3);
    context.gauge(kAwkward).set(0.5);
    context.histogram(kAwkward, {1, 10}).observe(5);
  }
  std::string operator()(const std::string& line) const { throw Error(line); }
};

/// Fails at its first line of input.
void awkward(Environment& env) {
  env.read_lines("-").without_replay().name(kAwkward).map(Measured{}).name(kAwkward).discard();
  env.set_restarts({.first_delay = 10min, .longest_delay = 10min});  // With --restarts, a failure stays on the page.
  env.execute(kAwkward);
}

/// Finishes when its input ends.
void lines(Environment& env) {
  env.read_lines("-").discard();
  env.execute("lines");
}

void refused(Environment& env) {
  env.read_lines("/dev/null/missing").discard();
  env.execute("refused");
}

/// One job finishes, the next is refused, and the program goes on until its input ends.
void refused_later(Environment& env) {
  env.from_elements(1).discard();
  env.execute();
  try {
    refused(env);
  } catch (const Error&) {
    std::cin.get();
  }
}

/// A record every 10 ms from the time `first` on, or only the first.
void count_windows(Environment& env, const std::string& name, std::int64_t first, bool falls_silent) {
  const auto source = [=, next = first](Collector<std::int64_t>& out) mutable {
    std::this_thread::sleep_for(10ms);
    if (!falls_silent || next == first) out.emit(next++);
    return true;
  };
  env.from_source<std::int64_t>(source)
      .name(name)
      .with_event_time([](std::int64_t millis) { return Timestamp(Duration(millis)); }, ascending())
      .window_all(tumbling(1s))
      .drop_late()
      .count()
      .discard();
}

/// The branch that stalls is the one whose watermark is ahead.
void branches(Environment& env) {
  count_windows(env, "history", 0, false);
  count_windows(env, "live", 1'000'000'000, true);
  env.execute("branches");
}

void slow_map_async(Environment& env) {
  const auto look_up = [](std::int64_t number, const AsyncResult<std::int64_t>& result) {
    result.run([number] { return std::this_thread::sleep_for(5ms), number; });
  };
  endless(env, "numbers").map_async<std::int64_t>(look_up, {.capacity = 2}).discard();
  env.execute();
}

void slow_for_each(Environment& env) {
  endless(env, "numbers").for_each([](std::int64_t /*number*/) { std::this_thread::sleep_for(5ms); });
  env.execute();
}

/// Nobody reads its output.
void slow_writer(Environment& env) {
  endless(env, "numbers").print();
  env.execute();
}

/// Its input has a line "down" or "up" for each change to the broker.
void mock_kafka(Environment& env) {
  kafka::MockCluster cluster;
  cluster.create_topic("orders", 2);
  env.read(kafka::Source({.servers = cluster.servers(), .topics = {"orders"}})).name("orders").discard();
  env.read_lines("-").for_each([&](const std::string& line) { cluster.set_up(line == "up"); });
  env.execute("kafka");
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, std::function<void(Environment&)>> jobs{{"awkward", awkward},
                                                                      {"large", large},
                                                                      {"lines", lines},
                                                                      {"refused", refused},
                                                                      {"refused_later", refused_later},
                                                                      {"branches", branches},
                                                                      {"slow_map_async", slow_map_async},
                                                                      {"slow_for_each", slow_for_each},
                                                                      {"slow_writer", slow_writer},
                                                                      {"kafka", mock_kafka}};
  return run(argc, argv, [&](Environment& env, Arguments& arguments) {
    std::string name = "awkward";
    arguments.option("--job", name, "The job to run").parse();
    jobs.at(name)(env);
  });
}
