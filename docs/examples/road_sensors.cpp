// The hourly mean of a road sensor, and its spells of activity. Try it on docs/examples/speeds.csv.

#include <millrace/millrace.hpp>

using namespace std::chrono_literals;

struct Reading {
  millrace::Timestamp timestamp;
  double value;
};
MILLRACE_RECORD(Reading, timestamp, value)

struct Mean {
  struct Sums {
    double total = 0;
    int count = 0;
  };

  static Sums create_accumulator() { return {}; }
  static void add(const Reading& reading, Sums& sums) { sums = {sums.total + reading.value, sums.count + 1}; }
  static double get_result(const Sums& sums) { return sums.total / sums.count; }
};

int main(int argc, char** argv) {
  return millrace::run(argc, argv, [](millrace::Environment& env, millrace::Arguments& arguments) {
    std::string file;
    arguments.positional("FILE", file, "CSV with the columns timestamp and value").parse();

    const auto readings = env.read_csv<Reading>(file).with_event_time("timestamp", millrace::ascending());
    readings.window_all(millrace::tumbling(1h))
        .with_bounds()
        .aggregate(Mean{})
        .map([](const auto& hour) { return fmt::format("{} mean {:.1f}", millrace::to_text(hour.start), hour.value); })
        .print();
    readings.window_all(millrace::session(2h))
        .with_bounds()
        .count()
        .map([](const auto& spell) {
          return fmt::format("{} session of {} readings", millrace::to_text(spell.start), spell.value);
        })
        .print();
    env.execute();
  });
}
