#include "support/support.hpp"

namespace millrace::test {
namespace {

std::string time_from(const std::string& cell, const TimeOptions& time = {}) try {
  return to_text(Csv<std::tuple<Timestamp>>({.time = time}).parse('"' + cell + '"'));
} catch (const Error& error) {
  return error.what();
}

TEST(Times, AreReadInEverySpellingThatHasOneMeaning) {
  for (const char* cell :
       {"2020-09-13 08:30:00", "2020/09/13 8:30", "13.09.2020 08:30:00", "13 Sep 2020 08:30", "Sep 13, 2020 8:30 AM",
        "9/13/2020 08:30", "13/09/2020 08:30", "Sun, 13 Sep 2020 08:30:00 GMT", "20200913T083000Z", "1599985800000",
        "13/Sep/2020:09:30:00 +0100", "Sun Sep 13 08:30:00 2020", "Sun Sep 13 10:30:00 +0200 2020"}) {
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

TEST(Times, ThatAreNumbersInAnotherUnitAreRefusedUntilItIsStated) {
  for (const auto& [cell, option] :
       {std::pair("1714557600", "time.unit to 1s"), std::pair("1714557600.25", "time.unit to 1s"),
        std::pair("1.7145576e9", "time.unit to 1s"), std::pair("-631152000", "time.unit to 1s"),
        std::pair("1714557600123456", "time.unit to 1us"), std::pair("1714557600123456789", "time.unit to 1ns"),
        std::pair("20240501100000", "time.format to \"%Y%m%d%H%M%S\""),
        std::pair("202405011000", "time.format to \"%Y%m%d%H%M\""), std::pair("20240501", "time.format to \"%Y%m%d\""),
        std::pair("45366.5", "time.unit")}) {
    EXPECT_THAT(time_from(cell), HasSubstr(option));
    EXPECT_THAT(error_of([json = cell] { from_json<Timestamp>()(json); }), HasSubstr(option));
  }
  EXPECT_EQ(time_from("1714557600", {.unit = 1s}), "(2024-05-01T10:00:00Z)");
  EXPECT_EQ(time_from("1714557600.123", {.unit = 1s}), "(2024-05-01T10:00:00.123Z)");
  EXPECT_EQ(time_from("-1.5", {.unit = 1s}), "(1969-12-31T23:59:58.500Z)");
  EXPECT_EQ(to_text(from_json<Timestamp>({{.unit = 1us}})("1714557600123456")), "2024-05-01T10:00:00.123Z");
  EXPECT_EQ(time_from("1714557600", {.unit = 1ms}), "(1970-01-20T20:15:57.600Z)");
  EXPECT_EQ(time_from("86400000"), "(1970-01-02T00:00:00Z)");
  EXPECT_EQ(time_from("253402300799000"), "(9999-12-31T23:59:59Z)");
}

struct Stamped {
  Timestamp at;
};
MILLRACE_RECORD(Stamped, at)

TEST(Times, ThatShowTheWholeInputToBeMisreadStopAJobThatSkipsMalformedRecords) {
  const Folder folder;
  Environment env;
  env.read_json_lines<Stamped>(folder.write("in.jsonl", "{\"at\":0}\n{\"at\":1714557600}")).skip_malformed().discard();
  EXPECT_THAT(error_of(env), HasSubstr("in.jsonl line 2: field \"at\": 1714557600 looks like seconds"));
  env.read_csv<Stamped>(folder.write("in.csv", "at\n13/04/2020\n03/04/2020")).skip_malformed().discard();
  EXPECT_THAT(error_of(env),
              HasSubstr("in.csv line 3: column \"at\": \"03/04/2020\" may have the day or the month first"));
  env.from_elements("{\"at\":1714557600}").map(from_json<Stamped>()).skip_malformed().discard();
  EXPECT_THAT(error_of(env), HasSubstr("time.unit"));
}

TEST(Times, AFormatGivesTheRightTimeOrIsRefused) {
  EXPECT_THAT(time_from("2020-245", {.format = "%Y-%j"}), HasSubstr("a day of the year"));
  EXPECT_THAT(time_from("2020-W36-2", {.format = "%G-W%V-%u"}), HasSubstr("a week"));
  EXPECT_THAT(time_from("2020-09-01 02:30 PM", {.format = "%F %H:%M %p"}), HasSubstr("Use %I"));
  EXPECT_THAT(time_from("2020-09-01", {.format = "%Y-%M-%d"}), HasSubstr("Use %m"));
  EXPECT_THAT(time_from("Feb 29 12:00:00", {.format = "%b %d %T"}), HasSubstr("time.year"));
  EXPECT_EQ(time_from("Feb 29 12:00:00", {.format = "%b %d %T", .year = 2024}), "(2024-02-29T12:00:00Z)");
  EXPECT_EQ(time_from("Mar  1 12:00:00", {.format = "%b %e %T", .year = 2024}), "(2024-03-01T12:00:00Z)");
  EXPECT_EQ(time_from("2020-09-01 12:00:00,250", {.format = "%F %H:%M:%S,%f"}), "(2020-09-01T12:00:00.250Z)");
}

TEST(Times, AZonesNameMustBeUtcOrThatOfTheReadersZone) {
  const TimeOptions pacific{.format = "%F %T %Z", .zone = "America/Los_Angeles"};
  EXPECT_THAT(time_from("2020-01-01 12:00:00 PST", {.format = "%F %T %Z"}), HasSubstr("time.zone"));
  EXPECT_THAT(time_from("2020-01-01 12:00:00 EST", pacific), HasSubstr("names a zone other than PST"));
  EXPECT_EQ(time_from("2020-01-01 12:00:00 PST", pacific), "(2020-01-01T20:00:00Z)");
  EXPECT_EQ(time_from("2020-01-01 12:00:00 GMT", pacific), "(2020-01-01T12:00:00Z)");
  EXPECT_EQ(time_from("2020-11-01 01:30:00 PDT", pacific), "(2020-11-01T08:30:00Z)");
  EXPECT_EQ(time_from("2020-11-01 01:30:00 PST", pacific), "(2020-11-01T09:30:00Z)");
  EXPECT_EQ(time_from("2020-01-01 12:00:00 -0800 PST", {.format = "%F %T %z %Z"}), "(2020-01-01T20:00:00Z)");
}

TEST(Times, ThatTheClocksSkipOrRepeatHaveOneAnswerInEverySpelling) {
  const TimeOptions paris{.zone = "Europe/Paris"};
  for (const char* cell : {"2021-03-28 02:30:00", "28.03.2021 02:30"})
    EXPECT_EQ(time_from(cell, paris), "(2021-03-28T01:30:00Z)");
  for (const char* cell : {"2021-10-31 02:30:00", "31.10.2021 02:30"})
    EXPECT_EQ(time_from(cell, paris), "(2021-10-31T00:30:00Z)");
  EXPECT_THAT(time_from("2021-03-28 12:30.5"), HasSubstr("is not a time"));
}

}  // namespace
}  // namespace millrace::test
