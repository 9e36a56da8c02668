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

std::string time_from(const std::string& cell, const TimeOptions& time = {}) {
  Environment env;
  return read<std::tuple<Timestamp>>(env, '"' + cell + "\"\n", {.header = false, .time = time}).at(0);
}

TEST(Times, AreReadInEverySpellingThatHasOneMeaning) {
  for (const char* cell :
       {"2020-09-13 08:30:00", "2020/09/13 8:30", "13.09.2020 08:30:00", "13 Sep 2020 08:30", "Sep 13, 2020 8:30 AM",
        "9/13/2020 08:30", "13/09/2020 08:30", "Sun, 13 Sep 2020 08:30:00 GMT", "20200913T083000Z", "1599985800000"}) {
    EXPECT_EQ(time_from(cell), "(2020-09-13T08:30:00Z)") << cell;
  }
}

TEST(Times, ThatHaveTwoMeaningsNeedAFormat) {
  EXPECT_THAT(time_from("03/04/2020"), HasSubstr("day or the month first, and no time.format"));
  EXPECT_THAT(time_from("20200403"), HasSubstr("time.format"));
  EXPECT_THAT(time_from("13/04/20"), HasSubstr("is not a time"));
  EXPECT_EQ(time_from("03/04/2020", {.format = "%d/%m/%Y"}), "(2020-04-03T00:00:00Z)");
  EXPECT_EQ(time_from("20200403", {.format = "%Y%m%d"}), "(2020-04-03T00:00:00Z)");
  EXPECT_EQ(time_from("60", {.format = "%s"}), "(1970-01-01T00:01:00Z)");
}

TEST(Times, WithNoZoneOfTheirOwnTakeTheReaders) {
  EXPECT_EQ(time_from("2020-07-01 12:00:00", {.zone = "Europe/Paris"}), "(2020-07-01T10:00:00Z)");
  EXPECT_EQ(time_from("2020-07-01T12:00:00Z", {.zone = "Europe/Paris"}), "(2020-07-01T12:00:00Z)");
  EXPECT_THAT(time_from("2020-07-01", {.zone = "Mars/Olympus"}), HasSubstr("no time zone \"Mars/Olympus\""));
}

}  // namespace
}  // namespace millrace::test
