#include "support/support.hpp"

#include <map>
#include <mutex>

namespace millrace::test {
namespace {

/// For each operator and subtask, the calls that its function got: o for open, r for a run of records, c for close.
class Journal {
 public:
  void note(const std::string& instance, char call) {
    const std::scoped_lock lock(mutex_);
    std::string& calls = calls_[instance];
    if (call != 'r' || !calls.ends_with('r')) calls += call;
  }

  const std::map<std::string, std::string>& calls() const { return calls_; }

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> calls_;
};

template <class F>
struct Journalled {
  void open(RuntimeContext& context) {
    instance = fmt::format("{} {}/{}", context.operator_name(), context.subtask_index(), context.parallelism());
    journal->note(instance, 'o');
  }
  void close() const { journal->note(instance, 'c'); }

  template <class... Arguments>
    requires std::invocable<F&, Arguments...>
  auto operator()(Arguments&&... arguments) {
    journal->note(instance, 'r');
    return function(std::forward<Arguments>(arguments)...);
  }

  Journal* journal;
  F function;
  std::string instance{};
};

class RichFunction : public testing::Test {
 protected:
  RichFunction() { env.set_parallelism(3); }

  template <class F>
  Journalled<F> rich(F function) {
    return {&journal, function};
  }

  void expect_each_opened_and_closed_once(std::size_t instances) {
    EXPECT_EQ(journal.calls().size(), instances);
    EXPECT_THAT(journal.calls(), testing::Each(testing::Pair(testing::_, testing::MatchesRegex("or?c"))));
  }

  Journal journal;
  Environment env;
};

TEST_F(RichFunction, OpensAndClosesOnceOnEveryOperatorAndInstance) {
  const auto pass = [](std::uint64_t n, auto& out) { out.emit(n); };
  const auto one_key = [](std::uint64_t /*n*/) { return 0; };
  const auto stream = env.generate(2, rich([](std::uint64_t n) { return n; }))
                          .map(rich(std::identity{}))
                          .filter(rich([](std::uint64_t) { return true; }))
                          .flat_map<std::uint64_t>(rich(pass))
                          .key_by(one_key)
                          .process<std::uint64_t>(rich(pass))
                          .key_by(one_key)
                          .reduce(rich(std::plus{}));
  stream.connect(stream).map(rich(std::identity{}), std::identity{}).sink_to(rich([](std::uint64_t) {}));
  stream.for_each(rich([](std::uint64_t) {}));
  env.execute();
  expect_each_opened_and_closed_once(8 * 3 + 1);
  EXPECT_EQ(journal.calls().at("map 2/3"), "oc");
}

TEST_F(RichFunction, ClosesAfterAFailure) {
  numbers(env, kEndless)
      .map(rich(std::identity{}))
      .key_by([](std::int64_t n) { return n % 5; })
      .sink_to(rich([](std::int64_t n) {
        if (n == 100) throw std::runtime_error("bad");
      }));
  EXPECT_THAT(error_of(env), HasSubstr("bad"));
  expect_each_opened_and_closed_once(6);
}

TEST_F(RichFunction, AFailureInOpenOrCloseFailsTheJob) {
  struct Fails {
    void open(RuntimeContext& /*context*/) const {
      if (in_open) throw std::runtime_error("no connection");
    }
    static void close() { throw std::runtime_error("no flush"); }
    void operator()(std::int64_t /*n*/) const {}

    bool in_open;
  };
  numbers(env, 5).sink_to(Fails{true});
  EXPECT_THAT(error_of(env), HasSubstr("no connection"));
  numbers(env, 5).sink_to(Fails{false});
  EXPECT_THAT(error_of(env), HasSubstr("no flush"));
}

TEST_F(RichFunction, ReadsTheJobsParameters) {
  struct Scale {
    void open(const RuntimeContext& context) {
      factor = context.parameters().get<int>("factor") * context.parameters().get("sign", -1);
    }
    std::int64_t operator()(std::int64_t n) const { return n * factor; }

    int factor = 0;
  };
  env.parameters().set("factor", 10);
  EXPECT_THAT(results(env, numbers(env, 3).map(Scale{})), ElementsAre(0, -10, -20));
  env.parameters().set("factor", "ten");
  numbers(env, 3).map(Scale{}).discard();
  EXPECT_THAT(error_of(env), HasSubstr("parameter \"factor\" is \"ten\""));
}

TEST_F(RichFunction, OneThatCannotBeCopiedOrMovedIsMadeForEachSubtask) {
  struct Pinned {
    std::int64_t operator()(std::int64_t n) {
      const std::scoped_lock lock(mutex);
      return n;
    }

    std::mutex mutex;
  };
  EXPECT_EQ(results(env, numbers(env, 9).map(per_subtask([] { return Pinned{}; }))), first_numbers(9));
}

TEST_F(RichFunction, LogsToStderrUnderItsOwnName) {
  struct Logs {
    static void open(RuntimeContext& context) {
      context.log("hello {}", 42);
      context.logger().debug("hidden");
    }
    void operator()(std::int64_t /*n*/) const {}
  };
  numbers(env, 1).for_each(Logs{}).name("greeter");
  testing::internal::CaptureStderr();
  env.execute();
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("info [greeter 1/1] hello 42\n"), Not(HasSubstr("hidden"))));
}

TEST(Parameters, TakeDurationsWithUnits) {
  Configuration parameters;
  parameters.set("gap", 90min).set("typed", "1min30s").set("bare", 5);
  EXPECT_EQ(parameters.get<Duration>("gap"), 90min);
  EXPECT_EQ(parameters.get<std::chrono::seconds>("typed"), 90s);
  EXPECT_THAT(error_of([&] { parameters.get<std::chrono::minutes>("typed"); }), HasSubstr("not of the type"));
  EXPECT_THAT(error_of([&] { parameters.get<Duration>("bare"); }), HasSubstr("not of the type"));
}

}  // namespace

}  // namespace millrace::test
