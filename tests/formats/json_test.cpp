#include "support/support.hpp"

#include <map>
#include <random>

namespace millrace::test {
namespace {

struct Point {
  double x;
  float y;
};
MILLRACE_RECORD(Point, x, y)

struct Tree {
  std::string name;
  std::optional<Point> at;
  std::vector<Tree> children;
};
MILLRACE_RECORD(Tree, name, at, children)

struct View {
  std::string name;
  std::int16_t count;
  Timestamp time;
  std::optional<double> score;
  bool fresh;
};
MILLRACE_RECORD(View, name, count, time, score, fresh)

template <class T>
std::string parsed(std::string_view json) try {
  return to_text(from_json<T>()(json));
} catch (const MalformedRecord& error) {
  return error.what();
}

TEST(Json, ReadsNestedRecordsVectorsAndOptionals) {
  EXPECT_EQ(
      parsed<Tree>(
          R"({"children":[{"name":"\u00e9\n","at":{"x":1,"y":-2.5e0},"children":[]}],"name":"root","more":[{}]})"),
      "Tree{name=root, at=null, children=[Tree{name=\u00e9\n, at=Point{x=1, y=-2.5}, children=[]}]}");
}

TEST(Json, MatchesNamesInAnyCaseAndWholeNumbersInAnyForm) {
  EXPECT_EQ(parsed<View>(R"({"Name":"a","COUNT":2.0,"time":1500,"score":null,"fresh":true})"),
            "View{name=a, count=2, time=1970-01-01T00:00:01.500Z, score=null, fresh=true}");
}

TEST(Json, NamesTheFieldThatIsWrong) {
  EXPECT_EQ(parsed<Point>(R"({"x":1})"), "missing field \"y\"");
  EXPECT_EQ(parsed<Point>(R"({"x":1,"y":2,"x":3})"), "field \"x\" appears twice");
  EXPECT_EQ(parsed<Point>(R"({"x":"1","y":2})"), "field \"x\": expected a number, but found \"1\"");
  EXPECT_EQ(parsed<Tree>(R"({"name":"","children":[{"name":null}]})"),
            "field \"children[0].name\": expected a string, but found null");
  EXPECT_EQ(parsed<View>(R"({"count":40000})"), "field \"count\": 40000 does not fit in a signed 16-bit integer");
  EXPECT_EQ(parsed<View>(R"({"count":1.5})"), "field \"count\": expected an integer, but found 1.5");
}

TEST(Json, RefusesWhatIsNotJsonEvenInAFieldThatItSkips) {
  for (const char* tail : {R"(,"z":tru})", R"(,"z":[1,,2]})", R"(,"z":01})", R"(,"z":1.})", R"(,})", "", "} {}",
                           ",\"z\":\"\xFF\"}", ",\"z\":\"\t\"}"}) {
    EXPECT_THAT(parsed<Point>(std::string(R"({"x":1,"y":2)") + tail), HasSubstr("is not one whole JSON value")) << tail;
  }
  EXPECT_THAT(parsed<Point>(std::string(100'000, '[') + std::string(100'000, ']')), HasSubstr("nests 256 deep"));
}

TEST(Json, ReadsTimesInEveryIsoForm) {
  for (const char* time : {"2020-09-01 12:00:00", "2020-09-01T12:00:00Z", "2020-09-01T12:00",
                           "2020-09-01T14:30:00.000+02:30", "2020-09-01 04:00:00 -0800", "1598961600000"}) {
    EXPECT_EQ(parsed<Timestamp>(fmt::format("\"{}\"", time)), "2020-09-01T12:00:00Z") << time;
  }
  for (const char* time : {"2021-02-29 12:00:00", "2020-09-01 24:00:00", "2020-09-01 12:60:00", "2020-09-01 12:00:0x",
                           "2020-09-01 12:00:00+", ""}) {
    EXPECT_THAT(parsed<Timestamp>(fmt::format("\"{}\"", time)), HasSubstr("is not a time")) << time;
  }
}

// A tab before the text sends it past the scanner, to the full parser.
TEST(Json, TheScannerAgreesWithTheFullParserOnDamagedLines) {
  const std::string whole =
      R"({"name":"a rather long name","count":-120,"z":0.5,"time":"2020-09-01 12:00:00", "score": 10.25,"fresh":false})";
  const std::string_view alphabet = "\"\\{}[]:,-+.eE0159 \tnu\x80";
  const auto verdict = [](const std::string& json) {
    const std::string result = parsed<View>(json);
    return result.starts_with("View{") ? result : "refused";
  };
  std::mt19937 random(3);
  int accepted = 0;
  for (int round = 0; round < 4000; ++round) {
    std::string json = whole;
    json.replace(random() % json.size(), random() % 3, random() % 2, alphabet[random() % alphabet.size()]);
    ASSERT_EQ(verdict(json), verdict("\t" + json)) << json;
    accepted += verdict(json) != "refused" ? 1 : 0;
  }
  EXPECT_GT(accepted, 500);
}

MILLRACE_TEST_EVERY_SHAPE(JsonFile);

TEST_P(JsonFile, SkipsBlankLines) {
  const Folder folder;
  const auto points =
      env.read_json_lines<Point>(folder.write("in.jsonl", "\xEF\xBB\xBF{\"x\":1,\"y\":2}\r\n \r\n\n{\"x\":3,\"y\":4}"));
  EXPECT_THAT(shown(env, points), ElementsAre("Point{x=1, y=2}", "Point{x=3, y=4}"));
}

TEST_P(JsonFile, ReportsTheFirstBadLine) {
  const Folder folder;
  std::string text;
  for (int line = 1; line < 300; ++line) text += line % 7 == 0 ? "\n" : "{\"x\":1,\"y\":2}\n";
  for (int line = 300; line < 400; ++line) text += "{\"x\":1}\n";
  env.read_json_lines<Point>(folder.write("in.jsonl", text)).discard();
  EXPECT_THAT(error_of(env), HasSubstr("in.jsonl line 300: missing field \"y\". Change the record type or its options, "
                                       "correct the input, or call skip_malformed()"));
}

}  // namespace
}  // namespace millrace::test
