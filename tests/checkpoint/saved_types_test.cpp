#include "support/resumable.hpp"

#include <deque>
#include <forward_list>
#include <list>
#include <queue>
#include <set>
#include <unordered_map>

namespace millrace::test {
namespace {

class Money {
 public:
  explicit Money(std::int64_t cents) : cents_(cents) {}
  std::int64_t cents() const { return cents_; }
  bool operator==(const Money&) const = default;

 private:
  std::int64_t cents_;
};

}  // namespace
}  // namespace millrace::test

template <>
struct millrace::SavedAs<millrace::test::Money> {
  static std::int64_t save(const test::Money& money) { return money.cents(); }
  static test::Money restore(std::int64_t cents) { return test::Money(cents); }
};

namespace millrace::test {
namespace {

template <class T>
struct Keeps {
  void open(RuntimeContext& context) { context.keep("value", *value); }
  void operator()(std::int64_t /*n*/) const {}
  T* value;
};

class SavedTypes : public Resumable {
 protected:
  /// Saves `value`, and restores it over `target`. Returns the refusal, if any.
  template <class Before, class After>
  std::string carry(Before value, After& target) {
    std::filesystem::remove_all(folder / "checkpoints");
    stop_at(0, [&](Environment& env) { feed(env).for_each(Keeps<Before>{&value}); });
    return refusal_of([&](Environment& env) { feed(env).for_each(Keeps<After>{&target}); });
  }
};

struct Tree {
  std::string label;
  std::vector<Tree> children;
  bool operator==(const Tree&) const = default;
};
MILLRACE_RECORD(Tree, label, children)

struct Priced {
  std::string name;
  Money price;
  bool operator==(const Priced&) const = default;
};
MILLRACE_RECORD(Priced, price, name)

TEST_F(SavedTypes, StandardTypesRecordsAndHookedTypesAreSaved) {
  const auto make = [] {
    return std::tuple(true, 'x', -0.5F, Bytes("\xFF\0", 2), 3ns, std::optional<int>(),
                      std::variant<int, std::string>("v"), std::vector{true, false}, std::array{1, 2}, std::deque{3},
                      std::list{4}, std::forward_list{5, 6}, std::multiset{7, 7},
                      std::map<std::string, std::set<int>>{{"a", {8}}}, std::unordered_map<int, Money>{{9, Money(1)}},
                      std::queue<int>({10, 11}), Tree{"root", {{"leaf", {}}}},
                      std::vector{Priced{std::string(40, 'p'), Money(2)}});
  };
  decltype(make()) restored;
  EXPECT_EQ(carry(make(), restored), "no error");
  EXPECT_TRUE(restored == make());
}

TEST_F(SavedTypes, AContainerThatHoldsMoreThanItsElementsIsRefused) {
  struct Summed : std::queue<int> {
    int sum = 0;
  };
  Summed summed;
  EXPECT_THAT(error_of([&] { carry(summed, summed); }), HasSubstr("Summed, which cannot be saved"));
  std::set<int, bool (*)(int, int)> ordered;
  EXPECT_THAT(error_of([&] { carry(ordered, ordered); }), HasSubstr("cannot be saved"));
}

struct Old {
  std::int32_t count = 0;
  float mean = 0;
  std::vector<std::uint8_t> small;
  std::string name;
};
MILLRACE_RECORD(Old, count, mean, small, name)

struct New {
  std::optional<std::string> name;
  int added = 42;
  std::vector<std::int64_t> small;
  double mean = 0;
  std::int64_t count = 0;
};
MILLRACE_RECORD(New, name, added, small, mean, count)

TEST_F(SavedTypes, FieldsMayBeAddedReorderedAndWidened) {
  std::vector<New> restored;
  EXPECT_EQ(carry(std::vector{Old{-7, 1.5F, {200}, "a"}, Old{}}, restored), "no error");
  EXPECT_EQ(
      to_text(restored),
      "[New{name=a, added=42, small=[200], mean=1.5, count=-7}, New{name=, added=42, small=[], mean=0, count=0}]");
}

TEST_F(SavedTypes, AnyOtherChangeOfTypeIsRefusedByName) {
  Tree tree;
  EXPECT_THAT(carry(Old{}, tree),
              AllOf(HasSubstr("field \"count\" has been removed"), HasSubstr("--discard-state 'for_each:value'")));
  std::int32_t narrow = 0;
  EXPECT_THAT(carry(std::int64_t{1}, narrow), HasSubstr("was int64, and is now int32"));
  EXPECT_THAT(carry(std::uint32_t{1}, narrow), HasSubstr("was uint32, and is now int32"));
  std::chrono::seconds seconds{};
  EXPECT_THAT(carry(1ms, seconds), HasSubstr("units of 1/1000 s"));
}

}  // namespace
}  // namespace millrace::test
