#include "support/support.hpp"

#include <list>
#include <map>
#include <set>

namespace millrace::test {
namespace {

MILLRACE_TEST_EVERY_SHAPE(Stateless);

TEST_P(Stateless, MapFilterAndFlatMapKeepInputOrder) {
  const auto stream = numbers(env, 3000)
                          .filter([](std::int64_t n) { return n % 2 == 0; })
                          .map([](std::int64_t n) { return std::to_string(n); })
                          .flat_map<std::int64_t>([](const std::string& text, auto& out) {
                            out.emit(std::stoll(text));
                            out.emit(std::stoll(text) + 1);
                          });
  EXPECT_EQ(results(env, stream), first_numbers(3000));
}

TEST_P(Stateless, AnEmptyInputGivesNoRecords) {
  EXPECT_THAT(results(env, numbers(env, 0).key_by(std::identity{}).sum()), IsEmpty());
}

TEST_P(Stateless, LiteralsAndViewsBecomeStrings) {
  const DataStream<std::tuple<std::string, int>> stream =
      env.from_elements("a word that is too long to be inline", "b c").map([](const std::string& text) {
        return std::tuple(std::string_view(text).substr(2), 1);
      });
  EXPECT_THAT(shown(env, stream), ElementsAre("(word that is too long to be inline,1)", "(c,1)"));
}

TEST_P(Stateless, AnyRangeIsACollection) {
  const std::list<int> kept{1, 2};
  auto from_list = env.from_collection(kept).collect();
  auto from_map = env.from_collection(std::map<std::string, int>{{"a", 1}}).collect();
  env.execute();
  EXPECT_THAT(from_list.take(), ElementsAre(1, 2));
  EXPECT_THAT(from_map.take(), ElementsAre(std::pair<std::string, int>("a", 1)));
}

struct Boxes {
  std::vector<std::unique_ptr<int>> items;
};

TEST_P(Stateless, MoveOnlyRecordsTravelAndReduce) {
  const auto boxes = numbers(env, 10)
                         .map([](std::int64_t n) {
                           Boxes made;
                           made.items.push_back(std::make_unique<int>(static_cast<int>(n)));
                           return made;
                         })
                         .key_by([](const Boxes& b) { return *b.items.front() % 2; })
                         .until_end()
                         .reduce([](Boxes all, Boxes next) {
                           all.items.push_back(std::move(next.items.front()));
                           return all;
                         });
  EXPECT_THAT(shown(env, boxes), UnorderedElementsAre("([0, 2, 4, 6, 8])", "([1, 3, 5, 7, 9])"));
}

struct Base {
  int id;
};
struct Derived : Base {
  std::string name;
};
struct WithArray {
  std::string name;
  char tag[4];  // NOLINT(*-c-arrays)
};
class NoDefault {
 public:
  explicit NoDefault(std::string text) : text_(std::move(text)) {}
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

TEST_P(Stateless, RecordsNeedNoParticularForm) {
  const auto stream = env.from_elements(Derived{{1}, "x"})
                          .map([](const Derived& d) { return WithArray{d.name, "ab"}; })
                          .rebalance()
                          .map([](const WithArray& w) { return NoDefault(w.name + w.tag); })
                          .key_by(&NoDefault::text)
                          .count();
  EXPECT_THAT(shown(env, stream), ElementsAre("(xab,1)"));
}

TEST_P(Stateless, EachBranchGetsEveryRecordUntouched) {
  const auto words = env.from_elements("one", "two");
  auto changed = words.map([](std::string& word) { return word += "!"; }).collect();
  auto plain = words.collect();
  env.execute();
  EXPECT_THAT(changed.take(), ElementsAre("one!", "two!"));
  EXPECT_THAT(plain.take(), ElementsAre("one", "two"));
}

TEST_P(Stateless, SideOutputsKeepTheirOrder) {
  const OutputTag<std::int64_t> all("all");
  const auto main = numbers(env, 500).process<std::string>([all](std::int64_t n, ProcessContext<std::string>& context) {
    context.output(all, n);
    if (n == 7) context.emit("seven");
  });
  auto side = main.side_output(all).collect();
  EXPECT_THAT(results(env, main), ElementsAre("seven"));
  EXPECT_EQ(side.take(), first_numbers(500));
}

TEST_P(Stateless, ASideOutputThatNothingReadsFailsTheJob) {
  numbers(env, 1)
      .process<int>([](std::int64_t n, auto& context) { context.output(OutputTag<std::int64_t>("lost"), n); })
      .discard();
  EXPECT_THAT(error_of(env), HasSubstr("nothing reads side output \"lost\""));
}

TEST_P(Stateless, AMainOutputThatNothingReadsFailsTheJob) {
  numbers(env, 1)
      .process<int>([](std::int64_t /*n*/, auto& context) { context.emit(1); })
      .side_output(OutputTag<int>("side"))
      .discard();
  EXPECT_THAT(error_of(env), HasSubstr("nothing reads its main output"));
}

TEST_P(Stateless, AKeyedAndAnUnkeyedStreamUniteIntoAWiderOperator) {
  numbers(env, 5)
      .key_by(std::identity{})
      .union_with(numbers(env, 5))
      .map(std::negate{})
      .set_parallelism(2)
      .discard()
      .set_parallelism(4);
  EXPECT_EQ(env.execute().at("discard").records_in(), 10);
}

TEST_P(Stateless, RecordsMayHoldBitFieldsAndVariantsAndBeEmittedInBraces) {
  struct Flags {
    unsigned low : 3;
    unsigned high : 5;
  };
  struct Event {
    int time;
    std::variant<Base, std::string> what;
  };
  const auto latest =
      env.from_elements(Flags{1, 2})
          .flat_map<Event>([](Flags flags, auto& out) { out.emit({static_cast<int>(flags.high), Base{7}}); })
          .top_n(1, &Event::time);
  EXPECT_THAT(shown(env, latest), ElementsAre("(2,(7))"));
}

TEST_P(Stateless, BitFieldsArePrintedAndToldApartAsKeys) {
  struct Flags {
    unsigned low : 3;
    unsigned high : 5;
  };
  const auto flags = env.from_elements(Flags{1, 2}, Flags{2, 1}, Flags{1, 2});
  EXPECT_THAT(shown(env, flags.key_by(std::identity()).until_end().count()),
              UnorderedElementsAre("((1,2),2)", "((2,1),1)"));
}

TEST_P(Stateless, BroadcastReachesEverySubtask) {
  numbers(env, 10).broadcast().map(std::negate{}).name("each").discard();
  const JobResult result = env.execute();
  for (const SubtaskMetrics& subtask : result.at("each").subtasks) EXPECT_EQ(subtask.records_in, 10);
}

TEST_P(Stateless, RebalanceSpreadsWhatOneCallEmitted) {
  const auto spread = numbers(env, 1)
                          .flat_map<std::int64_t>([](std::int64_t /*seed*/, auto& out) {
                            for (std::int64_t n = 0; n < 100; ++n) out.emit(n);
                          })
                          .rebalance()
                          .map(std::identity{});
  auto all = spread.collect();
  const JobResult result = env.execute();
  EXPECT_THAT(all.take(), testing::UnorderedElementsAreArray(first_numbers(100)));
  for (const SubtaskMetrics& subtask : result.at("map").subtasks) EXPECT_GT(subtask.records_in, 0);
}

TEST_P(Stateless, ConnectedStreamsHaveAFunctionEach) {
  const auto both = env.from_elements(1, 2)
                        .connect(env.from_elements("a"))
                        .flat_map<std::string>([](int n, auto& out) { out.emit(static_cast<std::size_t>(n), '*'); },
                                               [](std::string text, auto& out) { out.emit(std::move(text)); });
  EXPECT_THAT(results(env, both), UnorderedElementsAre("*", "**", "a"));
}

TEST_P(Stateless, EachOfTwoConnectedStreamsOfOneTypeKeepsItsFunctionAndItsOrder) {
  const auto both = numbers(env, 3000)
                        .connect(numbers(env, 2000))
                        .map([](std::int64_t n) { return 2 * n; }, [](std::int64_t n) { return 2 * n + 1; });
  std::array<std::vector<std::int64_t>, 2> sides;
  for (const std::int64_t n : results(env, both)) sides.at(static_cast<std::size_t>(n % 2)).push_back(n / 2);
  EXPECT_TRUE(sides[0] == first_numbers(3000));
  EXPECT_TRUE(sides[1] == first_numbers(2000));
}

TEST_P(Stateless, AUnionThatEndsInAParallelSinkIsNotMergedInOneSubtask) {
  const auto total = std::make_shared<std::atomic<std::int64_t>>();
  numbers(env, 3000).union_with(numbers(env, 2000)).sink_to([total](std::int64_t n) { *total += n + 1; });
  EXPECT_THAT(env.explain(), testing::Not(HasSubstr("merge")));
  env.execute();
  EXPECT_EQ(*total, 3000 * 3001 / 2 + 2000 * 2001 / 2);
}

TEST_P(Stateless, ConnectedKeyedStreamsMeetInOneSubtask) {
  struct Meet {
    void first(std::int64_t /*n*/, KeyedProcessContext<std::string, std::string>& context) { see(context); }
    void second(const std::string& /*text*/, KeyedProcessContext<std::string, std::string>& context) { see(context); }
    void see(KeyedProcessContext<std::string, std::string>& context) {
      if (!seen.insert(context.key()).second) context.emit(context.key());
    }

    std::set<std::string> seen;
  };
  const auto met = numbers(env, 5)
                       .connect(env.from_elements("3", "4", "5"))
                       .key_by([](std::int64_t n) { return std::to_string(n); }, std::identity{})
                       .process<std::string>(Meet{});
  EXPECT_THAT(results(env, met), UnorderedElementsAre("3", "4"));
}

}  // namespace
}  // namespace millrace::test
