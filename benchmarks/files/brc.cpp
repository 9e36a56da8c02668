// The least, mean and greatest temperature of each station, as in the One Billion Row Challenge.

#include <millrace/millrace.hpp>

struct Measurement {
  std::string station;
  double temperature;
};
MILLRACE_RECORD(Measurement, station, temperature)

struct Summary {
  std::string station;
  double min, mean, max;
};
MILLRACE_RECORD(Summary, station, min, mean, max)

struct Summarise {
  struct Totals {
    std::string station;
    double min = HUGE_VAL, max = -HUGE_VAL, sum = 0;
    std::int64_t count = 0;
  };

  static Totals create_accumulator() { return {}; }

  static void add(const Measurement& measurement, Totals& totals) {
    if (totals.count++ == 0) totals.station = measurement.station;
    totals.min = std::min(totals.min, measurement.temperature);
    totals.max = std::max(totals.max, measurement.temperature);
    totals.sum += measurement.temperature;
  }

  static Summary get_result(const Totals& totals) {
    return {totals.station, totals.min, totals.sum / static_cast<double>(totals.count), totals.max};
  }
};

int main(int argc, char** argv) {
  return millrace::run(argc, argv, [](millrace::Environment& env) {
    env.read_csv<Measurement>("measurements.txt", {.separator = ';', .header = false})
        .key_by(&Measurement::station)
        .until_end()
        .aggregate(Summarise{})
        .write_csv("-");
    env.execute();
  });
}
