#include "support/support.hpp"

#include <map>

namespace millrace::test {
namespace {

MILLRACE_TEST_EVERY_SHAPE(CsvFile);

struct Order {
  std::string name;
  double price;
  std::optional<int> count;
};
MILLRACE_RECORD(Order, name, price, count)

using Row = std::map<std::string, std::string>;

/// The records of a file, or else the error.
template <class T>
std::vector<std::string> read(Environment& env, std::string_view content, const CsvOptions& options = {}) try {
  const Folder folder;
  return shown(env, env.read_csv<T>(folder.write("in.csv", content), options));
} catch (const Error& error) {
  return {error.what()};
}

template <class T>
std::string written(std::vector<T> records, const CsvOptions& options = {}) {
  const Folder folder;
  Environment env;
  env.from_collection(std::move(records)).write_csv(folder / "out.csv", options);
  env.execute();
  return folder.read("out.csv");
}

TEST_P(CsvFile, OnlyNumericColumnsTellHowNumbersAreWritten) {
  EXPECT_THAT(read<Order>(env, "name;price;count\n192.168.100.200;1.250;2\nb;0.5;1\n"),
              ElementsAre(HasSubstr("price=1.25,"), HasSubstr("price=0.5,")));
}

TEST_P(CsvFile, AMapOfOneColumnIsNotMistakenForATitle) {
  EXPECT_THAT(read<Row>(env, "note\nfirst\nred; green\nlast\n"), testing::SizeIs(3));
  EXPECT_THAT(read<Row>(env, "Sales\nshop,2023\na,1\n"), ElementsAre(HasSubstr("skip_lines")));
  EXPECT_THAT(read<Row>(env, "Sales\nshop,2023\na,1\n", {.skip_lines = 1}), ElementsAre(HasSubstr("2023")));
}

TEST_P(CsvFile, AFloatThatRoundsTwiceComesBackTheSame) {
  using Single = std::tuple<float>;
  const std::vector<Single> records{{7.038531e-26F}, {-7.038531e-26F}, {0.1F}};
  const Folder folder;
  EXPECT_EQ(results(env, env.read_csv<Single>(folder.write("in.csv", written(records)))), records);
}

TEST_P(CsvFile, GivesTheSameRecordsHoweverItWasSaved) {
  for (const char* content : {
           "name,price,count\ntea,1234.5,2\n\"jam, red\",-0.25,\n",
           "\xEF\xBB\xBFname,price,count\r\ntea,1234.5,2\r\n\r\n  \r\n\"jam, red\",-0.25,\r\n,,\r\n",
           "name,price,count\rtea,1234.5,2\r\"jam, red\",-0.25,\r",
           "name;price;count\ntea;1.234,5;2\njam, red;-0,25;n/a",
           "name\tprice\tcount\ntea\t1234.5\t2.0\njam, red\t-2.5e-1\t\n",
           "Orders, third quarter\n\nsep=,\nCount , PRICE , note , Name\n2, \"1,234.5\", x, tea\n, -0.25, y, \"jam, "
           "red\"\n",
           "\"name\",\"price\",\"count\",\n\"tea\",\"1234.5\",\"+2\",\n\"jam, red\",\"\u22120.25\",\"\",\n",
       }) {
    EXPECT_THAT(read<Order>(env, content),
                ElementsAre("Order{name=tea, price=1234.5, count=2}", "Order{name=jam, red, price=-0.25, count=null}"))
        << content;
  }
}

TEST_P(CsvFile, KeepsSpacesAndInchMarksInText) {
  EXPECT_THAT(
      read<Order>(env, "name,price\n 5\" nail ,1\n\"a \"\"b\"\"\nc\",2\n"),
      ElementsAre("Order{name= 5\" nail , price=1, count=null}", "Order{name=a \"b\"\nc, price=2, count=null}"));
}

TEST_P(CsvFile, SaysWhatIsWrongAndWhere) {
  const auto error = [this](std::string_view content) { return read<Order>(env, content).at(0); };
  EXPECT_THAT(error("name,cost\ntea,1\n"),
              HasSubstr("in.csv: its header has no column \"price\"; it has \"name, cost\""));
  EXPECT_THAT(error("name,price,price\n"), HasSubstr("two columns \"price\""));
  EXPECT_THAT(error("name,price\n\"a\nb\",1\ntea,cheap\n"),
              HasSubstr("line 4: column \"price\": \"cheap\" is not a number"));
  EXPECT_THAT(error("name,price\ntea,\n"), HasSubstr("only a std::optional field allows"));
  EXPECT_THAT(error("name,price\ntea,1,5\n"), HasSubstr("3 cells where 2 are expected"));
  EXPECT_THAT(error("name,price\n\"tea,1\njam,2\n"), AllOf(HasSubstr("line 2"), HasSubstr("never closed")));
  EXPECT_THAT(error("name,price\ncaf\xE9,1\n"), HasSubstr("is not UTF-8"));
}

TEST_P(CsvFile, AsksAboutNumbersThatMayMeanTwoThings) {
  EXPECT_THAT(read<Order>(env, "name,price\ntea,\"1,234\"\n"), ElementsAre(HasSubstr("the option decimal")));
  EXPECT_THAT(read<Order>(env, "name;price;count\ntea;1;1.000\n"), ElementsAre(HasSubstr("the option decimal")));
  EXPECT_THAT(read<Order>(env, "name,price\ntea,\"1,234\"\n", {.decimal = '.'}), ElementsAre(HasSubstr("price=1234,")));
  EXPECT_THAT(read<Order>(env, "name;price\ntea;1.234\njam;0,5\n"),
              ElementsAre(HasSubstr("price=1234,"), HasSubstr("price=0.5,")));
  EXPECT_THAT(read<Order>(env, "name;price\ntea;1.234\njam;0.5\n"),
              ElementsAre(HasSubstr("price=1.234,"), HasSubstr("price=0.5,")));
}

TEST_P(CsvFile, AQuoteThatIsNeverClosedIsRefusedAtTheSizeLimit) {
  const Folder folder;
  std::string content = "name,price\n\"tea,1\n";
  while (content.size() < 400'000) content += "jam,2\n";
  env.read_csv<Order>(folder.write("in.csv", content), {}, {.max_record_bytes = 1000}).discard();
  EXPECT_THAT(error_of(env), HasSubstr("line 2 starts a record of over 1000 bytes"));
}

TEST_P(CsvFile, AMapTakesWhateverColumnsThereAre) {
  EXPECT_THAT(read<Row>(env, "Report\n\nb;a\n1;x, y\n"), ElementsAre("[(a,x, y), (b,1)]"));
  EXPECT_THAT(read<Row>(env, "only\nx\ny\n"), ElementsAre("[(only,x)]", "[(only,y)]"));
  EXPECT_THAT(read<Row>(env, ""), IsEmpty());
}

TEST_P(CsvFile, ATupleGoesByPositionWithOrWithoutAHeader) {
  using Pair = std::tuple<std::string, int>;
  EXPECT_THAT(read<Pair>(env, "a;1\nb;2\n"), ElementsAre("(a,1)", "(b,2)"));
  EXPECT_THAT(read<Pair>(env, "word,count\na,1\n"), ElementsAre("(a,1)"));
  EXPECT_THAT(read<Pair>(env, "two\nlines\na,1\n", {.header = false, .skip_lines = 2}), ElementsAre("(a,1)"));
}

TEST_P(CsvFile, AFirstRowWithAValueInAWrongFormIsNotTakenForAHeader) {
  using Priced = std::tuple<std::string, double>;
  for (const std::string value : {"$1.50", "\u20AC2", "EUR 2", "USD5", "-", "\u2014", "\u00BD", "#VALUE!"})
    EXPECT_THAT(read<Priced>(env, "tea," + value + "\njam,2"),
                ElementsAre(AllOf(HasSubstr("line 1"), HasSubstr("is not a number"))));
  for (const std::string name : {"pm2.5", "price 2024", "% change", "Price (per 100g)", "\u4EF7\u683C1"})
    EXPECT_THAT(read<Priced>(env, "item," + name + "\njam,2"), ElementsAre("(jam,2)")) << name;
  using Dated = std::tuple<Timestamp, std::string>;
  EXPECT_THAT(read<Dated>(env, "Sep 13 2020,a"), ElementsAre("(2020-09-13T00:00:00Z,a)"));
}

TEST_P(CsvFile, APointBeforeThreeDigitsIsAmbiguousAmongSemicolonsEvenIfRowsMayBeSkipped) {
  const Folder folder;
  const char* const content = "name;price\ndesk;1.250\nlamp;80";
  env.read_csv<Order>(folder.write("in.csv", content)).skip_malformed().discard();
  EXPECT_THAT(error_of(env), AllOf(HasSubstr("line 2"), HasSubstr("the option decimal")));
  EXPECT_THAT(read<Order>(env, content, {.decimal = ','}),
              ElementsAre(HasSubstr("price=1250,"), HasSubstr("price=80,")));
  EXPECT_THAT(read<Order>(env, content, {.decimal = '.'}),
              ElementsAre(HasSubstr("price=1.25,"), HasSubstr("price=80,")));
}

TEST_P(CsvFile, AStrayQuoteAmongTabsDoesNotJoinRows) {
  using Item = std::tuple<int, std::string>;
  const Folder folder;
  const char* const content = "1\t\"big\n2\tsaw\n3\tnail 7\"\n";
  env.read_csv<Item>(folder.write("in.tsv", content)).skip_malformed().discard();
  EXPECT_THAT(error_of(env), AllOf(HasSubstr("line 1"), HasSubstr("the option quoting")));
  EXPECT_THAT(read<Item>(env, content, {.quoting = false}), ElementsAre("(1,\"big)", "(2,saw)", "(3,nail 7\")"));
  EXPECT_THAT(read<Item>(env, content, {.quoting = true}), testing::SizeIs(1));
  EXPECT_THAT(read<Item>(env, "1\t\"two\nlines\"\n"), ElementsAre("(1,two\nlines)"));
  EXPECT_EQ(written<Item>({{1, "\"big"}}, {.separator = '\t', .quoting = false}), "1\t\"big\n");
  EXPECT_THAT(error_of([] { written<Item>({{1, "a,b"}}, {.quoting = false}); }), HasSubstr("needs the option quoting"));
}

struct Person {
  std::string name;
  std::string city;
};
MILLRACE_RECORD(Person, name, city)

TEST_P(CsvFile, RepeatedHeadersLongPreamblesAndMissingUnusedCellsMakeNoDifference) {
  std::string preamble;
  for (int line = 0; line < 25; ++line) preamble += fmt::format("Setting {},on\n", line);
  for (const std::string& content :
       std::vector<std::string>{"name,city\nAnn,Rome\n\"Name\", \"CITY\"\r\n\xEF\xBB\xBFname,city\n#Bo,Oslo\n",
                                preamble + "name,city\nAnn,Rome\n#Bo,Oslo\n",
                                "# Made on Monday, by hand\n#\nname,city,note,more\nAnn,Rome\n#Bo,Oslo,x\n"}) {
    EXPECT_THAT(read<Person>(env, content), ElementsAre("Person{name=Ann, city=Rome}", "Person{name=#Bo, city=Oslo}"))
        << content;
  }
  EXPECT_THAT(read<Row>(env, "word\nword\n"), ElementsAre("[(word,word)]"));
  EXPECT_THAT(read<Person>(env, "name,age,city\nAnn,3\n"), ElementsAre(HasSubstr("ends before the column \"city\"")));
  EXPECT_THAT(read<Person>(env, std::string(300, '\n') + "a\n"), ElementsAre(HasSubstr("skip_lines")));
}

TEST_P(CsvFile, ALineThatLooksLikeACommentNeedsTheOption) {
  for (const std::string comment : {"# Left out, for now", "#later"}) {
    const std::string content = "name,city\n" + comment + "\nAnn,Rome\n";
    EXPECT_THAT(read<Person>(env, content), ElementsAre(HasSubstr("the option comment")));
    EXPECT_THAT(read<Person>(env, fmt::format("{}\n{}", comment, content), {.comment = '#'}),
                ElementsAre("Person{name=Ann, city=Rome}"));
  }
  EXPECT_THAT(read<Row>(env, "# a, b\nname,city\n"), ElementsAre(HasSubstr("the option comment")));
  EXPECT_THAT(read<Person>(env, "name,city\n# 1,Rome\n", {.comment = 0}), ElementsAre("Person{name=# 1, city=Rome}"));
  EXPECT_THAT(read<Person>(env, written<Person>({{"# 1", "Rome"}})), ElementsAre("Person{name=# 1, city=Rome}"));
}

TEST_P(CsvFile, ATupleMayHaveAHintOrTitlesAboveItsHeader) {
  using Pair = std::tuple<std::string, int>;
  for (const char* content : {"sep=;\na;1\n", "Sales\n\nword;count\na;1\n", "Sales;\n# by hand\nword;count\na;1\n"})
    EXPECT_THAT(read<Pair>(env, content), ElementsAre("(a,1)")) << content;
  EXPECT_THAT(read<Pair>(env, "Sales\na;1\n"), ElementsAre(AllOf(HasSubstr("line 1"), HasSubstr("skip_lines"))));
}

struct Tick {
  std::optional<int> t;
  int upper;
};
MILLRACE_RECORD(Tick, t, upper)
MILLRACE_FIELD_NAME(Tick, upper, "T")

TEST_P(CsvFile, AColumnWithOneFieldsExactNameIsNotAlsoAnothers) {
  EXPECT_THAT(read<Tick>(env, "T\n1\n"), ElementsAre("Tick{t=null, upper=1}"));
}

enum class Size : std::uint8_t { small, large };
BOOST_DESCRIBE_ENUM(Size, small, large)

struct Parcel {
  Size size;
  std::optional<Order> order;
  std::vector<int> stops;
};
MILLRACE_RECORD(Parcel, size, order, stops)
MILLRACE_FIELD_NAME(Parcel, size, "Box size")

TEST(CsvWriter, SpreadsNestedRecordsOverColumns) {
  EXPECT_EQ(written<Parcel>({{Size::large, Order{"", 0.1, 3}, {1, 2}}, {Size::small, {}, {}}}),
            "Box size,order.name,order.price,order.count,stops\nlarge,\"\",0.1,3,\"[1,2]\"\nsmall,,,,[]\n");
}

TEST(CsvWriter, TakesASeparatorADecimalMarkAndColumns) {
  EXPECT_EQ(written<Order>({{"a", 1.5, {}}}, {.separator = ';', .decimal = ','}), "name;price;count\na;1,5;\n");
  EXPECT_EQ(written<Row>({{{"a", "1"}}}, {.columns = {"b", "a"}}), "b,a\n,1\n");
  EXPECT_THAT(error_of([] { written<Row>({{{"c", "1"}}}, {.columns = {"a"}}); }), HasSubstr("does not list"));
  EXPECT_EQ(written<Order>({}), "name,price,count\n");
}

TEST(CsvWriter, DefusesFormulasAndLeavesOrdinaryTextAlone) {
  using Cell = std::tuple<std::string>;
  for (const std::string formula : {"=1+1", "@SUM(A1)", "+A1", "-1+1"})
    EXPECT_EQ(written<Cell>({formula}), "'" + formula + "\n");
  EXPECT_EQ(written<Cell>({Cell("-2+cmd|x!A0")}), "\"'-2+cmd|x!A0\"\n");
  for (const std::string text : {"-", "@alice", "+44 20 7946 0000", "-5", "- a point", "="})
    EXPECT_EQ(written<Cell>({text}), text + "\n");
  EXPECT_EQ(written<Cell>({Cell("=1+1")}, {.escape_formulas = false}), "=1+1\n");
}

}  // namespace
}  // namespace millrace::test
