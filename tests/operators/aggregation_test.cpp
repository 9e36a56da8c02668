#include "support/support.hpp"

#include <map>
#include <random>

namespace millrace::test {
namespace {

MILLRACE_TEST_EVERY_SHAPE(Aggregation);

struct Sale {
  std::string shop;
  int price;
  std::string item;
};
MILLRACE_RECORD(Sale, shop, price, item)

using Triple = std::tuple<std::string, int, std::string>;

auto two_rows(Environment& env) { return env.from_elements(Triple("a", 1, "x"), Triple("a", 5, "y")).key_by<0>(); }

DataStream<Sale> sales(Environment& env) {
  return env.from_collection<Sale>({{"a", 3, "tea"}, {"b", 9, "jam"}, {"a", 7, "pie"}, {"a", 7, "egg"}});
}

TEST_P(Aggregation, MaxKeepsTheFirstRecordsOtherFields) {
  EXPECT_THAT(shown(env, two_rows(env).max<1>()), ElementsAre("(a,1,x)", "(a,5,x)"));
}

TEST_P(Aggregation, MaxByKeepsTheWholeRecord) {
  EXPECT_THAT(shown(env, two_rows(env).max_by<1>()), ElementsAre("(a,1,x)", "(a,5,y)"));
}

TEST_P(Aggregation, PositionMemberAndNameChooseTheSameField) {
  const auto totals = sales(env).key_by("shop").until_end();
  std::vector all{totals.max_by<1>().map(&Sale::item).collect(), totals.max_by(&Sale::price).map(&Sale::item).collect(),
                  totals.max_by("price").map(&Sale::item).collect()};
  auto last = totals.max_by("price", OnTie::keep_last).map(&Sale::item).collect();
  env.execute();
  for (auto& items : all) EXPECT_THAT(items.take(), UnorderedElementsAre("pie", "jam"));
  EXPECT_THAT(last.take(), UnorderedElementsAre("egg", "jam"));
}

TEST_P(Aggregation, SeveralFieldsMakeATupleKey) {
  EXPECT_THAT(shown(env, sales(env).key_by(&Sale::shop, "price").until_end().count()),
              UnorderedElementsAre("((a,3),1)", "((a,7),2)", "((b,9),1)"));
}

TEST_P(Aggregation, AViewKeyIsStoredAsAString) {
  const KeyedStream<std::string, Sale> keyed =
      sales(env).key_by([](const Sale& sale) { return std::string_view(sale.shop); });
  EXPECT_THAT(shown(env, keyed.until_end().count()), UnorderedElementsAre("(a,3)", "(b,1)"));
}

enum class Colour : std::uint8_t { red, blue };
struct Place {
  Colour colour;
  Timestamp time;
  std::optional<int> floor;
};

class Caseless {
 public:
  explicit Caseless(char letter) : code_(letter | 0x20) {}
  bool operator==(const Caseless&) const = default;
  friend std::uint64_t stable_hash(const Caseless& key) { return static_cast<std::uint64_t>(key.code_); }

 private:
  int code_;
};

TEST_P(Aggregation, StructsAndTypesWithAStableHashAreKeys) {
  const auto size = [](const auto& counted) { return std::get<1>(counted); };
  auto places = env.from_elements(Place{Colour::red, {}, 1}, Place{Colour::red, {}, {}}, Place{Colour::red, {}, 1})
                    .key_by(std::identity{})
                    .until_end()
                    .count()
                    .map(size)
                    .collect();
  auto letters = env.from_elements('a', 'A', 'b')
                     .key_by([](char letter) { return Caseless(letter); })
                     .until_end()
                     .count()
                     .map(size)
                     .collect();
  env.execute();
  EXPECT_THAT(places.take(), UnorderedElementsAre(2, 1));
  EXPECT_THAT(letters.take(), UnorderedElementsAre(2, 1));
}

TEST_P(Aggregation, AReduceThatChangesTheKeyFieldStaysWithItsKey) {
  using Pair = std::pair<int, int>;
  const auto stream = env.from_elements(Pair(1, 1), Pair(1, 2), Pair(1, 3)).key_by<0>().reduce([](Pair a, Pair b) {
    return Pair(99, a.second + b.second);
  });
  EXPECT_THAT(shown(env, stream), ElementsAre("(1,1)", "(99,3)", "(99,6)"));
}

TEST_P(Aggregation, AggregateFoldsIntoAnotherType) {
  struct Mean {
    using Sums = std::pair<double, int>;
    static Sums create_accumulator() { return {}; }
    static Sums add(const Sale& sale, const Sums& sums) { return {sums.first + sale.price, sums.second + 1}; }
    static double get_result(const Sums& sums) { return sums.first / sums.second; }
  };
  EXPECT_THAT(results(env, sales(env).key_by(&Sale::shop).count_window(2).aggregate(Mean{})), ElementsAre(5.0));
}

TEST_P(Aggregation, MinAndMaxPassOverMissingValues) {
  using Reading = std::tuple<int, std::optional<int>>;
  const auto least =
      env.from_elements(Reading(0, std::nullopt), Reading(0, 4), Reading(0, std::nullopt)).key_by<0>().min<1>();
  EXPECT_THAT(shown(env, least), ElementsAre("(0,null)", "(0,4)", "(0,4)"));
}

TEST_P(Aggregation, ASlidingCountWindowSumsTheLatestRecords) {
  EXPECT_THAT(results(env, numbers(env, 8).key_by([](std::int64_t) { return 0; }).count_window(3, 2).sum()),
              ElementsAre(1, 6, 12, 18));
}

TEST_P(Aggregation, AnIntegerSumThatOverflowsNamesTheRecord) {
  env.from_collection<Sale>({{"a", INT_MAX, "gold"}, {"a", 1, "straw"}})
      .key_by(&Sale::shop)
      .sum(&Sale::price)
      .discard();
  EXPECT_THAT(error_of(env),
              AllOf(HasSubstr("overflows at record \"Sale{shop=a, price=1, item=straw}\""), HasSubstr("map()")));
}

TEST_P(Aggregation, TopNIsLargestFirstAndBreaksTiesByContents) {
  EXPECT_THAT(results(env, sales(env).top_n(2, "price").map(&Sale::item)), ElementsAre("jam", "egg"));
  const auto by_name = sales(env).window_all(global_window()).top_n(2, "price");
  EXPECT_THAT(results(env, by_name.map(&Sale::item)), ElementsAre("jam", "egg"));
  const auto parities = numbers(env, 9).key_by([](std::int64_t number) { return number % 2; });
  EXPECT_THAT(results(env, parities.until_end().top_n(2, std::identity{})), UnorderedElementsAre(8, 6, 7, 5));
  EXPECT_THAT(results(env, numbers(env, 500).top_n(3)), ElementsAre(499, 498, 497));
  EXPECT_THAT(results(env, numbers(env, 2).top_n(5, std::negate{})), ElementsAre(0, 1));
}

TEST_P(Aggregation, WordTotalsMatchAPlainMap) {
  using Count = std::tuple<std::string, std::int64_t>;
  std::mt19937 random(7);
  std::vector<Count> words;
  std::map<std::string, std::int64_t> expected;
  for (int i = 0; i < 2000; ++i) {
    const auto& [word, weight] =
        words.emplace_back(std::string(random() % 40, static_cast<char>('a' + random() % 4)), random() % 100);
    expected[word] += weight;
  }
  std::vector<Count> totals = results(env, env.from_collection(words).key_by<0>().until_end().sum<1>());
  std::ranges::sort(totals);
  EXPECT_EQ(totals, std::vector<Count>(expected.begin(), expected.end()));
}

TEST(KeyedState, KeepsEveryKeyAsItGrows) {
  constexpr std::int64_t kKeys = 200'000;
  Environment env;
  env.set_parallelism(1);
  const auto counts =
      results(env, numbers(env, 2 * kKeys).key_by([](std::int64_t n) { return n % kKeys * 1024; }).until_end().count());
  EXPECT_EQ(counts.size(), kKeys);
  EXPECT_TRUE(std::ranges::all_of(counts, [](const auto& count) { return std::get<1>(count) == 2; }));
}

TEST(FieldName, IsCheckedBeforeTheJobStarts) {
  Environment env;
  const auto keyed = sales(env).key_by(&Sale::shop);
  EXPECT_EQ(error_of([&] { keyed.max_by("cost"); }), "Sale has no field \"cost\". Choose one of: shop, price, item.");
  EXPECT_THAT(error_of([&] { keyed.sum("item"); }), HasSubstr("not of a type that sum works on"));
  EXPECT_THAT(error_of([&] { keyed.count_window(0); }), HasSubstr("1 or more"));
}

}  // namespace
}  // namespace millrace::test
