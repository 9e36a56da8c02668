// Public sample files. They are not part of the project, so these tests skip unless SAMPLE_DATA holds them.

#include "support/support.hpp"

#include <fstream>
#include <map>

namespace millrace::test {
namespace {

namespace fs = std::filesystem;

class RealFiles : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(data)) GTEST_SKIP() << "there is no sample data in " << data;
  }

  const fs::path data = SAMPLE_DATA;
  Environment env;
};

TEST_F(RealFiles, CsvSpectrum) {
  using Row = std::map<std::string, std::string>;
  int cases = 0;
  for (const fs::directory_entry& csv : fs::directory_iterator(data / "csv-spectrum/csvs")) {
    std::ostringstream json;
    json << std::ifstream(data / "csv-spectrum/json" / csv.path().filename().replace_extension("json")).rdbuf();
    EXPECT_EQ(results(env, env.read_csv<Row>(csv.path())), from_json<std::vector<Row>>()(json.str())) << csv;
    ++cases;
  }
  EXPECT_EQ(cases, 11);
}

struct Sample {
  Timestamp timestamp;
  double value;
};
MILLRACE_RECORD(Sample, timestamp, value)

TEST_F(RealFiles, NumentaSeries) { EXPECT_EQ(results(env, env.read_csv<Sample>(data / "nab/*.csv")).size(), 30'328); }

struct Properties {
  double mag;
  std::optional<int> felt;
  Timestamp time;
  Timestamp updated;
  std::string net;
};
MILLRACE_RECORD(Properties, mag, felt, time, updated, net)

struct Quake {
  Properties properties;
};
MILLRACE_RECORD(Quake, properties)

TEST_F(RealFiles, Earthquakes) {
  const auto by_network = env.read_json_lines<Quake>(data / "earthquakes.jsonl").key_by([](const Quake& quake) {
    return quake.properties.net;
  });
  EXPECT_THAT(shown(env, by_network.until_end().count().top_n<1>(1)), ElementsAre("(ci,386)"));
}

TEST_F(RealFiles, EarthquakesInDisorderGiveTheSameAnswerInEveryShape) {
  std::vector<Properties> quakes =
      results(env, env.read_json_lines<Quake>(data / "earthquakes.jsonl").map(&Quake::properties));
  std::ranges::stable_sort(quakes, {}, &Properties::updated);
  const Folder folder;
  env.from_collection(quakes).write_json_lines(folder / "by_update.jsonl");
  env.set_log_level(LogLevel::error).execute();

  const auto answer = [&](int parallelism, const Tuning& tuning) {
    const OutputTag<Properties> tag("late");
    const auto text = [](const auto& record) { return to_text(record); };
    const auto timed = env.set_parallelism(parallelism)
                           .set_tuning(tuning)
                           .read_json_lines<Properties>(folder / "by_update.jsonl")
                           .with_event_time(&Properties::time, out_of_order_by(10min));
    const auto windows = timed.key_by(&Properties::net).window(sliding(3h, 1h));
    const auto sums = windows.late_to(tag).with_bounds().sum(&Properties::mag);
    const auto largest = windows.drop_late().with_bounds().max_by(&Properties::mag);
    std::vector<std::string> lines =
        results(env, sums.map(text).union_with(sums.side_output(tag).map(text), largest.map(text)));
    std::ranges::sort(lines);
    return lines;
  };
  const std::vector<std::string> serial = answer(1, {});
  EXPECT_THAT(serial, AllOf(testing::Contains(testing::StartsWith("Properties")),
                            testing::Contains(testing::StartsWith("Windowed"))));
  for (const int parallelism : {1, 2, 3, 8}) {
    for (const Tuning& tuning : {Tuning{1, 1}, Tuning{3, 3}, Tuning{100, 1000}, Tuning{}})
      EXPECT_TRUE(answer(parallelism, tuning) == serial);
  }
}

}  // namespace
}  // namespace millrace::test
