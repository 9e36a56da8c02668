#include "support/support.hpp"

namespace millrace::test {
namespace {

void describe_sum(Environment& env) {
  numbers(env, 1).map(std::negate{}).name("flip").key_by(std::identity{}).sum().for_each([](std::int64_t) {});
}

TEST(Explain, AtParallelismOneEverythingChains) {
  Environment env;
  describe_sum(env.set_parallelism(1));
  EXPECT_EQ(env.explain(), R"(stage 1, parallelism 1
  generate
  flip (map) <- generate: chained
  sum <- flip (map): chained
  for_each <- sum: chained
)");
}

TEST(Explain, AKeyOrAChangeOfParallelismStartsAStage) {
  Environment env;
  describe_sum(env.set_parallelism(4));
  EXPECT_EQ(env.explain(), R"(stage 1, parallelism 4
  generate
  flip (map) <- generate: chained
stage 2, parallelism 4
  sum <- flip (map): by key, in turn order
stage 3, parallelism 1
  for_each <- sum: by subtask
)");
}

TEST(Validation, RefusesAParallelismOutOfRange) {
  Environment env;
  EXPECT_EQ(error_of([&] { env.set_parallelism(0); }), "parallelism 0 is out of range. Choose one from 1 to 1024.");
  EXPECT_THAT(error_of([&] { numbers(env, 1).set_parallelism(1025); }), HasSubstr("out of range"));
}

TEST(Validation, RefusesAJobWithNoSink) {
  Environment env;
  numbers(env, 1);
  EXPECT_THAT(error_of(env), HasSubstr("the job has no sink. End a stream with print()"));
}

TEST(Validation, RefusesABranchThatLeadsNowhere) {
  Environment env;
  const auto input = numbers(env, 1);
  input.discard();
  input.map(std::negate{}).name("forgotten");
  EXPECT_THAT(error_of(env), HasSubstr("operator \"forgotten\" leads to no sink"));
}

TEST(Validation, RefusesAParallelForEach) {
  Environment env;
  numbers(env, 1).for_each([](std::int64_t) {}).set_parallelism(2);
  EXPECT_THAT(error_of(env), HasSubstr("has one instance"));
}

TEST(Validation, RefusesARepeatedUid) {
  Environment env;
  numbers(env, 1).uid("same").discard().uid("same");
  EXPECT_THAT(error_of(env), HasSubstr("two operators have the uid \"same\""));
}

TEST(Validation, RefusesToBranchMoveOnlyRecords) {
  Environment env;
  const auto boxes = env.from_elements(std::make_unique<int>(1));
  boxes.discard();
  boxes.discard();
  EXPECT_THAT(error_of(env), HasSubstr("cannot be copied"));
}

TEST(Validation, RefusesStreamsOfAnotherJob) {
  Environment env;
  const auto earlier = numbers(env, 1);
  earlier.discard();
  env.execute();
  EXPECT_THAT(error_of([&] { earlier.discard(); }), HasSubstr("has been executed"));
  EXPECT_THAT(error_of([&] { numbers(env, 1).union_with(earlier); }), HasSubstr("different jobs"));
}

}  // namespace
}  // namespace millrace::test
