// What is written reads back equal, for seeded random records in each format.

#include "support/support.hpp"

#include <bit>
#include <map>
#include <random>

namespace millrace::test {
namespace {

enum class Level : std::int8_t { low = -1, high = 1 };
BOOST_DESCRIBE_ENUM(Level, low, high)

struct Inner {
  std::uint64_t id;
  std::optional<std::string> note;
  bool operator==(const Inner&) const = default;
};
MILLRACE_RECORD(Inner, id, note)

struct Everything {
  std::string text;
  Bytes bytes;
  std::int64_t integer;
  double real;
  float single;
  bool flag;
  Level level;
  Timestamp time;
  std::optional<Inner> inner;
  std::pair<char, Duration> pair;
  std::vector<std::string> list;
  std::map<std::string, double> map;
  bool operator==(const Everything&) const = default;
};
MILLRACE_RECORD(Everything, text, bytes, integer, real, single, flag, level, time, inner, pair, list, map)
MILLRACE_FIELD_NAME(Everything, text, "Free \"text\"")

class Maker {
 public:
  std::string text() {
    static const std::vector<std::string> pieces{"\"", ",",  ";", "\n",  "\r\n", "\t",  " ", "\\",
                                                 "é",  "😀", "=", "%41", "null", "1,5", "a", std::string(1, '\0')};
    std::string made;
    for (std::uint64_t left = random_() % 6; left > 0; --left) made += pieces[random_() % pieces.size()];
    return made;
  }

  double real() {
    static const std::vector<double> edges{
        0.0, -0.0, 1.234, 1e300, 5e-324, HUGE_VAL, -HUGE_VAL, 1e15, 123456789012345680.0};
    const auto any = std::bit_cast<double>(random_());
    return random_() % 2 == 0 || std::isnan(any) ? edges[random_() % edges.size()] : any;
  }

  Everything record() {
    const auto bits = random_();
    const auto number = static_cast<std::int64_t>(random_()) >> (bits % 64);
    Everything made{text(),
                    Bytes(text() + static_cast<char>(bits)),
                    number,
                    real(),
                    static_cast<float>(number) / 7,
                    bits % 2 == 0,
                    static_cast<Level>(bits % 3 - 1),
                    Timestamp(Duration(number / 4)),
                    {},
                    {static_cast<char>(bits), Duration(number)},
                    {},
                    {}};
    if (bits % 5 > 0) made.inner = Inner{bits, bits % 7 > 2 ? std::optional(text()) : std::nullopt};
    if (bits % 11 > 3) made.list = {text(), text()};
    if (bits % 13 > 6) made.map = {{text(), real()}};
    return made;
  }

 private:
  std::mt19937_64 random_{11};
};

template <class T, class Format>
void expect_round_trip(Environment& env, const std::vector<T>& records, const Format& format, const std::string& name) {
  const Folder folder;
  env.from_collection(records).sink_to(folder / name, format);
  env.execute();
  const std::vector<T> back = results(env, env.read(folder / name, format));
  ASSERT_EQ(back.size(), records.size()) << name;
  for (std::size_t at = 0; at < back.size(); ++at) {
    ASSERT_EQ(to_text(back[at]), to_text(records[at])) << name;  // This tells -0.0 from 0.0.
    ASSERT_TRUE(back[at] == records[at]) << name << ": " << to_text(records[at]);
  }
}

MILLRACE_TEST_EVERY_SHAPE(RoundTrip);

TEST_P(RoundTrip, EveryKindOfField) {
  Maker maker;
  std::vector<Everything> records(400);
  std::ranges::generate(records, [&] { return maker.record(); });
  expect_round_trip(env, records, Json<Everything>(), "all.jsonl");
  expect_round_trip(env, records, Csv<Everything>({.escape_formulas = false}), "all.csv.gz");
  expect_round_trip(env, records, Csv<Everything>({.separator = ';', .decimal = ',', .escape_formulas = false}),
                    "all.csv.zst");
}

TEST_P(RoundTrip, RowsWithNothingInThem) {
  using One = std::tuple<std::optional<std::string>>;
  using Two = std::tuple<std::string, std::optional<int>>;
  expect_round_trip(env, std::vector<One>{{std::nullopt}, {""}, {" "}, {std::nullopt}}, Csv<One>(), "one.csv");
  expect_round_trip(env, std::vector<Two>{{"", std::nullopt}, {"", 1}}, Csv<Two>(), "two.csv");
}

TEST(Writers, RefuseAStringThatIsNotUtf8) {
  const Folder folder;
  Environment env;
  env.from_elements(std::tuple("caf\xE9")).write_json_lines(folder / "out.jsonl");
  EXPECT_THAT(error_of(env), HasSubstr("millrace::Bytes"));
}

}  // namespace
}  // namespace millrace::test
