#include "support/support.hpp"

namespace millrace::test {
namespace {

MILLRACE_TEST_EVERY_SHAPE(Malformed);

struct Note {
  int id;
  std::string text;
};
MILLRACE_RECORD(Note, id, text)

constexpr std::string_view kPoisoned =
    "{\"id\":1,\"text\":\"a\"}\n{\"id\":2,\"text\":\"b\n{\"id\":3,\"text\":\"\xFF%\"}\n{\"id\":4,\"text\":\"d\"}\n";

const OutputTag<DeadLetter> kDead("dead");

TEST_P(Malformed, SkippedRecordsAreCountedAndSpareTheirNeighbours) {
  const Folder folder;
  auto ids = env.set_log_level(LogLevel::error)
                 .read_json_lines<Note>(folder.write("in.jsonl", kPoisoned))
                 .skip_malformed()
                 .map(&Note::id)
                 .collect();
  EXPECT_EQ(env.execute().at("read_json_lines").malformed(), 2);
  EXPECT_THAT(ids.take(), ElementsAre(1, 4));
}

TEST_P(Malformed, ADeadLetterKeepsItsBytesThroughAFile) {
  const Folder folder;
  const auto entries = env.read_json_lines<Note>(folder.write("in.jsonl", kPoisoned)).malformed_to(kDead);
  entries.side_output(kDead).write_json_lines(folder / "dead.jsonl");
  entries.discard();
  const OperatorMetrics source = env.execute().at("read_json_lines");
  EXPECT_EQ(std::pair(source.records_out(), source.malformed()), std::pair(2UL, 2UL));

  const std::vector<DeadLetter> letters = results(env, env.read_json_lines<DeadLetter>(folder / "dead.jsonl"));
  ASSERT_EQ(letters.size(), 2);
  EXPECT_EQ(letters[1].bytes, "{\"id\":3,\"text\":\"\xFF%\"}");
  EXPECT_THAT(letters[1].position, testing::EndsWith("in.jsonl line 3"));
  EXPECT_THAT(letters[1].reason, HasSubstr("UTF-8"));
}

TEST_P(Malformed, ABrokenQuoteDoesNotSwallowTheNextRows) {
  const Folder folder;
  const auto entries = env.read_csv<Note>(folder.write("in.csv", "id,text\n1,\"open\n2,b\n3,\"c\nc\"\n4,\"open\n5,e\n"))
                           .malformed_to(kDead);
  auto dead = entries.side_output(kDead).map(&DeadLetter::bytes).collect();
  EXPECT_THAT(results(env, entries.map(&Note::id)), ElementsAre(2, 3, 5));
  EXPECT_THAT(dead.take(), ElementsAre("1,\"open", "4,\"open"));
}

TEST_P(Malformed, AMapDivertsTheRecordAsItWasBeforeTheCall) {
  const auto parsed = numbers(env, 3000)
                          .map([](std::int64_t n) {
                            return n % 3 == 0 ? std::to_string(n / 3) : "a word that is too long to be inline";
                          })
                          .map([](std::string text) { return std::int64_t{std::stol(std::string(std::move(text)))}; })
                          .malformed_to(kDead);
  auto dead = parsed.side_output(kDead).map(&DeadLetter::bytes).collect();
  EXPECT_EQ(results(env, parsed), first_numbers(1000));
  EXPECT_THAT(dead.take(), AllOf(testing::SizeIs(2000), testing::Each("a word that is too long to be inline")));
}

TEST_P(Malformed, AFlatMapDivertsItsOwnFailuresButNotThoseDownstream) {
  const auto halves = [this] {
    return numbers(env.set_log_level(LogLevel::error), 4)
        .flat_map<std::int64_t>(
            [](std::int64_t n, auto& out) { out.emit(n % 2 == 0 ? n / 2 : throw std::domain_error("odd")); })
        .skip_malformed();
  };
  EXPECT_THAT(results(env, halves()), ElementsAre(0, 1));
  halves().sink_to([](std::int64_t) { throw std::runtime_error("downstream"); });
  EXPECT_THAT(error_of(env), HasSubstr("downstream"));
}

TEST(MalformedPolicy, IsRefusedWhereItWouldDoNothing) {
  Environment env;
  env.set_log_level(LogLevel::error);
  EXPECT_THAT(error_of([&] { numbers(env, 1).skip_malformed(); }), HasSubstr("does not apply to generate"));
}

}  // namespace
}  // namespace millrace::test
