#include "support/support.hpp"

#include <simdjson.h>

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
  EXPECT_EQ(parsed<Point>(R"({"x":"one","y":2})"), "field \"x\": expected a number, but found \"one\"");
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

TEST(Json, AgreesWithSimdjsonOnWhatIsJsonAndOnEachString) {
  const std::string whole =
      R"({"name":"a \"long\" \u00e9\u20ac\ud83d\ude00\n","n":-120,"z":[0.5,{"a":[]},null], "score": 10.25e1,"fresh":false})";
  const std::string_view alphabet = "\"\\{}[]:,-+.eE0159 \t\nnu\x80";
  std::mt19937 random(3);
  simdjson::dom::parser parser;
  int accepted = 0;
  for (int round = 0; round < 4000; ++round) {
    std::string json = whole;
    json.replace(random() % json.size(), random() % 3, random() % 2, alphabet[random() % alphabet.size()]);
    std::string_view name;
    const simdjson::error_code error = parser.parse(json)["name"].get(name);
    if (error == simdjson::NUMBER_ERROR && !json.contains("e1,")) continue;  // It may be merely large.
    if (error == simdjson::NO_SUCH_FIELD) continue;  // We would take it with a space beside its name.
    const std::string ours = parsed<Tree>(json);
    ASSERT_EQ(ours.starts_with("Tree{"), error == simdjson::SUCCESS) << json;
    if (error != simdjson::SUCCESS) continue;
    ASSERT_EQ(from_json<Tree>()(json).name, name) << json;
    ++accepted;
  }
  EXPECT_GT(accepted, 500);
}

struct Quote {
  std::string id;
  double price;
  std::optional<std::uint64_t> t;
  std::vector<int> sizes;
};
MILLRACE_RECORD(Quote, id, price, t, sizes)

TEST(Json, QuotesAroundANumberMakeNoDifferenceAndAnAbsentArrayIsEmpty) {
  EXPECT_EQ(parsed<Quote>(R"({"id":12345,"price":"0.001","t":"7"})"), "Quote{id=12345, price=0.001, t=7, sizes=[]}");
  EXPECT_EQ(parsed<Quote>(R"({"id":123456789012345678901.50,"price":1,"sizes":null})"),
            "Quote{id=123456789012345678901.50, price=1, t=null, sizes=[]}");
  EXPECT_EQ(parsed<bool>(R"("true")"), "true");
}

TEST(Json, ValuesBeyondAnyTypeMatterOnlyInAFieldThatIsRead) {
  EXPECT_EQ(parsed<Quote>(
                R"({"a":100000000000000000000,"b":[1e999],"\ud83d":"\ud83d","id":"","price":100000000000000000000})"),
            "Quote{id=, price=1e+20, t=null, sizes=[]}");
  EXPECT_THAT(parsed<Quote>(R"({"id":"","price":1e999})"), HasSubstr("does not fit in a double"));
  EXPECT_THAT(parsed<Quote>(R"({"id":"\ud83d","price":1})"), HasSubstr("half of a surrogate pair"));
  EXPECT_THAT(parsed<Quote>(R"({"id":"","price":1,"t":100000000000000000000})"), HasSubstr("expected an integer"));
}

TEST(Json, OneLetterNamesMatchExactly) {
  EXPECT_EQ(parsed<Quote>(R"({"ID":"a","price":1,"T":1672515782136})"), "Quote{id=a, price=1, t=null, sizes=[]}");
  EXPECT_THAT(parsed<Point>(R"({"X":1,"y":2})"), HasSubstr("missing field \"x\" (\"X\" is another"));
}

TEST(Json, TakesPythonsBareNumbersAndASchemaRegistrysPrefix) {
  EXPECT_EQ(parsed<Point>(R"({"z":[NaN,Infinity],"x":NaN,"y":-Infinity})"), "Point{x=nan, y=-inf}");
  EXPECT_EQ(parsed<Point>(std::string("\0\0\0\1\n", 5) + R"({"x":1,"y":2})"), "Point{x=1, y=2}");
}

struct Envelope {
  std::string kind;
  RawJson body;
};
MILLRACE_RECORD(Envelope, kind, body)

TEST(Json, RawJsonKeepsAValuesTextForLater) {
  const Envelope envelope = from_json<Envelope>()("{\"body\": {\"x\": 1.50,\n \"y\":2} ,\"kind\":\"point\"}");
  EXPECT_EQ(envelope.body, "{\"x\": 1.50,\n \"y\":2}");
  EXPECT_EQ(parsed<Point>(envelope.body), "Point{x=1.5, y=2}");
  EXPECT_EQ(parsed<std::vector<RawJson>>(R"([1,"1",null])"), R"([1, "1", null])");

  std::string line;
  Json<Envelope>::write(envelope, line);
  EXPECT_EQ(line, R"({"kind":"point","body":{"x": 1.50,  "y":2}})");
  EXPECT_THAT(error_of([&] { Json<Envelope>::write({"", R"(1,"admin":true)"}, line); }),
              HasSubstr("not one whole JSON value"));
}

TEST(Json, NestsUpToItsLimit) {
  const auto nested = [](std::size_t depth) {
    return R"({"x":1,"y":2,"z":)" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + '}';
  };
  EXPECT_EQ(parsed<Point>(nested(255)), "Point{x=1, y=2}");
  EXPECT_THAT(parsed<Point>(nested(256)), HasSubstr("nests 256 deep"));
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

constexpr std::array kOtherLayouts{
    R"([{"x":1,"y":2},{"x":3,"y":4,"z":"]}\"\\"}])",
    "\xEF\xBB\xBF[\r\n  {\"x\":1,\"y\":2},\r\n  {\"x\":3,\"y\":4}\r\n]\r\n",
    "{\n\t\"x\": 1,\n\t\"y\": 2\n}\n{\n\t\"x\": 3,\n\t\"y\": 4\n}",
    R"({"x":1,"y":2}{"x":3,"y":4})",
    "{\"x\":1,\"y\":2}\n{\n  \"x\": 3,\n  \"y\": 4\n}\n",
    "{\"x\":1,\"y\":2},\n{\"x\":3,\"y\":4},\n",
    "[{\"x\":1,\"y\":2}]\n[]\n[{\"x\":3,\"y\":4}]\n",
};

TEST_P(JsonFile, ReadJsonTakesAnyLayoutAndReadJsonLinesNamesIt) {
  const Folder folder;
  for (const char* text : kOtherLayouts) {
    const std::string path = folder.write("in.json", text);
    EXPECT_THAT(shown(env, env.read_json<Point>(path)), ElementsAre("Point{x=1, y=2}", "Point{x=3, y=4}")) << text;
    env.read_json_lines<Point>(path).skip_malformed().discard();
    EXPECT_THAT(error_of(env), HasSubstr("Read it with read_json()")) << text;
  }
}

TEST_P(JsonFile, AnArrayIsARecordOnlyWhereTheRecordIsOne) {
  using Pair = std::tuple<int, int>;
  const Folder folder;
  for (const char* text : {"[[1,2],[3,4]]", "[1,2] [3,4]"})
    EXPECT_THAT(shown(env, env.read_json<Pair>(folder.write("in.json", text))), ElementsAre("(1,2)", "(3,4)"));
  EXPECT_THAT(results(env, env.read_json<int>(folder.write("in.json", "[1,2]3"))), ElementsAre(1, 2, 3));
}

TEST_P(JsonFile, AnArrayOnOneLineMayBeFarLargerThanARecordsLimit) {
  const Folder folder;
  std::string text = "[";
  for (int n = 0; n < 20'000; ++n) text += fmt::format(R"({}{{"x":{},"y":0}})", n > 0 ? "," : "", n);
  const std::string path = folder.write("in.json", text + ']');
  const auto xs = env.read_json<Point>(path, {}, {.max_record_bytes = 100}).map([](Point p) {
    return static_cast<std::int64_t>(p.x);
  });
  EXPECT_EQ(results(env, xs), first_numbers(20'000));
  env.read_json_lines<Point>(path, {}, {.max_record_bytes = 100}).discard();
  EXPECT_THAT(error_of(env), HasSubstr("is a JSON array"));
}

TEST_P(JsonFile, ReadJsonSkipsAWrongRecordButNotBrokenBrackets) {
  const Folder folder;
  const auto read = [&](std::string_view text) { return env.read_json<Point>(folder.write("in.json", text)); };
  const char* const wrong = "[\n{\"x\":1,\n\"y\":2},\n\n{\"x\":true}\n]";
  read(wrong).discard();
  EXPECT_THAT(error_of(env), HasSubstr("in.json line 5: field \"x\""));
  env.set_log_level(LogLevel::error);
  EXPECT_EQ(results(env, read(wrong).skip_malformed()).size(), 1);
  for (const auto& [text, cause] :
       {std::pair(R"([{"x":1,"y":2},)", "array is never closed"),
        std::pair("{\"x\":1,\"y\":2}\n{\"x\":1\n{\"x\":1,\"y\":2}", "line 2 is never closed"),
        std::pair("\n{\"x\":\"1}\n", "line 2 has a string that is never closed"),
        std::pair(R"("x":1})", "closes a bracket that is not open")}) {
    read(text).skip_malformed().discard();
    EXPECT_THAT(error_of(env), HasSubstr(cause));
  }
}

TEST_P(JsonFile, ADamagedFirstLineIsSkippedLikeAnyOther) {
  const Folder folder;
  for (const std::string first : {"{", "{\"x\":", "[INFO] started", "[1,2]", "{\"x\":1,"}) {
    const std::string path = folder.write("in.jsonl", first + "\n{\"x\":1,\"y\":2}\n{\"x\":3,\"y\":4}\n");
    EXPECT_EQ(results(env, env.set_log_level(LogLevel::error).read_json_lines<Point>(path).skip_malformed()).size(), 2)
        << first;
  }
}

}  // namespace
}  // namespace millrace::test
