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
  std::string net;
};
MILLRACE_RECORD(Properties, mag, felt, time, net)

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

}  // namespace
}  // namespace millrace::test
