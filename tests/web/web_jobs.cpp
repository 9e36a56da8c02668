// Jobs for web_test.py: one of over 30 operators, and one with awkward names that fails when its input says so.

#include <millrace/millrace.hpp>

#include <thread>

namespace {

using namespace millrace;
using Numbers = DataStream<std::int64_t>;

std::int64_t same(std::int64_t number) { return number; }

Numbers chain(Numbers numbers, const char* name, int length) {
  for (int step = 1; step <= length; ++step) numbers = numbers.map(same).name(fmt::format("{} {}", name, step));
  return numbers;
}

Numbers skewed_maxima(const Numbers& numbers) {
  return numbers.key_by([](std::int64_t number) { return number % 10 == 0 ? number % 1000 : 0; }).max();
}

void large(Environment& env) {
  const auto source = [&](const char* name) {
    return env.generate(std::uint64_t{1} << 60, [](std::uint64_t index) { return static_cast<std::int64_t>(index); })
        .name(name);
  };
  const Numbers clicks = chain(source("clicks"), "clean", 4);
  const Numbers both = skewed_maxima(clicks.union_with(chain(source("views"), "enrich", 2)));
  chain(both, "audit", 3).discard();
  const Numbers scored = chain(both, "score", 5)
                             .map([](std::int64_t number) {
                               std::this_thread::sleep_for(std::chrono::microseconds(50));
                               return number;
                             })
                             .name("look up a very long name in a remote service");
  chain(skewed_maxima(scored.union_with(clicks)), "format", 10).discard();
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

}  // namespace

int main(int argc, char** argv) {
  return run(argc, argv, [](Environment& env, Arguments& arguments) {
    bool is_large = false;
    arguments.flag("--large", is_large, "Run the job of many operators").parse();
    is_large ? large(env)
             : void(env.read_lines("-").without_replay().name(kAwkward).map(Measured{}).name(kAwkward).discard());
    env.set_restarts({.first_delay = std::chrono::minutes(1)});  // With --restarts, a failure stays on the page.
    env.execute(is_large ? "large" : kAwkward);
  });
}
