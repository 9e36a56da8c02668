#include "support/resumable.hpp"

namespace millrace::test {
namespace {

class Upgrade : public Resumable {
 protected:
  auto timed(Environment& env) { return sales(env).with_event_time(&Sale::time, ascending()).key_by(&Sale::key); }
  auto keyed(Environment& env) { return sales(env).key_by(&Sale::key); }
};

struct WiderSale {
  std::string note = "none";
  std::int64_t value = 0;
  Timestamp time;
  std::int64_t key = 0;
};
MILLRACE_RECORD(WiderSale, note, value, time, key)

TEST_F(Upgrade, KeyedStateGainsAField) {
  stop_at(6, [&](Environment& env) { keyed(env).sum(&Sale::value).discard(); });
  finish_at(7, [&](Environment& env) {
    const auto wider = sales(env).map([](const Sale& s) { return WiderSale{"new", s.value, s.time, s.key}; });
    note(wider.key_by(&WiderSale::key).sum(&WiderSale::value).map([](const WiderSale& s) {
      return std::pair(s.note, s.value);
    }));
  });
  EXPECT_THAT(seen, ElementsAre("(none,9)"));
}

struct Tally {
  std::int64_t sum = 0;
};
MILLRACE_RECORD(Tally, sum)

struct TallyWithPointer {
  std::int64_t sum = 0;
  std::unique_ptr<int> spare;
};
MILLRACE_RECORD(TallyWithPointer, sum, spare)

template <class Accumulator>
struct AddValues {
  Accumulator create_accumulator() const { return {}; }
  void add(const Sale& s, Accumulator& tally) const { tally.sum += s.value; }
  std::int64_t get_result(const Accumulator& tally) const { return tally.sum; }
};

TEST_F(Upgrade, SlidingWindowsThatSharedAnAccumulatorEachGetOneThatCannotBeCopied) {
  const auto job = [this](auto function) {
    return [this, function](Environment& env) {
      const auto thirds = sales(env).filter([](const Sale& s) { return s.key == 1; });
      const auto keyed = thirds.with_event_time(&Sale::time, out_of_order_by(1s)).key_by(&Sale::key);
      note(keyed.window(sliding(5ms, 1ms)).drop_late().aggregate(function));
    };
  };
  stop_at(2, job(AddValues<Tally>()));
  finish_at(5, job(AddValues<TallyWithPointer>()));
  EXPECT_THAT(seen, ElementsAre("1", "1", "1", "5", "5", "4", "4", "4"));
}

TEST_F(Upgrade, StatelessOperatorsComeAndGoAndOnesWithAUidAreAddedAndMoved) {
  const auto pass = [](const Sale& s) { return s; };
  stop_at(3, [&](Environment& env) {
    const auto input = sales(env).map(pass);
    input.key_by(&Sale::key).sum(&Sale::value).discard();
    input.key_by(&Sale::key).max(&Sale::value).uid("largest").discard();
  });
  finish_at(4, [&](Environment& env) {
    const auto added =
        sales(env).filter([](const Sale&) { return true; }).key_by(&Sale::key).sum(&Sale::value).uid("added");
    const auto lowered = added.map([](Sale s) { return s.value = -1, s; });
    const auto moved = lowered.key_by(&Sale::key).max(&Sale::value).uid("largest");
    note(moved.map(&Sale::value));
    added.key_by(&Sale::key)
        .sum(&Sale::value)
        .map([](const Sale& s) {
          EXPECT_EQ(s.time, sale(0).time);
          return s;
        })
        .discard();
  });
  EXPECT_THAT(seen, ElementsAre("0"));
}

TEST_F(Upgrade, OtherChangesAreRefusedUntilTheStateIsDiscarded) {
  stop_at(
      5, [&](Environment& env) { timed(env).window(tumbling(10ms)).drop_late().sum(&Sale::value).uid("w").discard(); });
  const auto larger = [&](Environment& env) {
    note(timed(env).window(tumbling(20ms)).drop_late().sum(&Sale::value).uid("w").map(&Sale::value));
  };
  EXPECT_THAT(refusal_of(larger),
              AllOf(HasSubstr("was windows of 10 ms, and is now windows of 20 ms"), HasSubstr("--discard-state 'w'")));
  EXPECT_THAT(refusal_of([&](Environment& env) {
                timed(env).window(tumbling(10ms)).drop_late().sum(&Sale::key).uid("w").discard();
              }),
              HasSubstr("its field was value, and is now key"));
  EXPECT_THAT(refusal_of([&](Environment& env) {
                const auto by_text = sales(env).with_event_time(&Sale::time, ascending()).key_by("key");
                by_text.window(tumbling(10ms)).drop_late().sum(&Sale::value).uid("w").discard();
              }),
              HasSubstr("its key was int64, and is now text"));
  EXPECT_THAT(refusal_of([&](Environment& env) { sales(env).discard(); }), HasSubstr("no longer has that sum"));
  const auto discarding = [&](Environment& env) { larger(env.discard_state("w")); };
  stop_at(6, discarding);
  finish_at(9, discarding);
  EXPECT_THAT(seen, UnorderedElementsAre("6", "7", "13"));
}

TEST_F(Upgrade, StateNeverReachesAnOperatorThatOnlyLooksTheSame) {
  const auto add = [](Sale a, const Sale& b) { return a.value += b.value, a; };
  const auto last = [](const Sale& /*a*/, const Sale& b) { return b; };
  const auto both = [&](bool swapped, const std::string& first_uid = "", const std::string& second_uid = "") {
    return [=, this](Environment& env) {
      const auto input = keyed(env);
      if (swapped) input.reduce(last).uid(second_uid).discard();
      note(input.reduce(add).uid(first_uid).map(&Sale::value));
      if (!swapped) input.reduce(last).discard();
    };
  };
  stop_at(4, both(false), 1);
  stop_at(4, both(false), 1);
  EXPECT_THAT(refusal_of(both(true)), HasSubstr("only their order tells it from another reduce"));
  seen.clear();
  finish_at(7, both(true, "reduce#1", "reduce#2"));
  EXPECT_THAT(seen, UnorderedElementsAre("5", "7", "9"));
}

TEST_F(Upgrade, LatenessCanChangeAndClosedWindowsStayClosed) {
  const auto allowing = [&](Duration lateness) {
    return [this, lateness](Environment& env) {
      constexpr std::array kTimes{1, 12, 14, 2, 22, 13, 23, 15};
      const auto input = feed(env).map(
          [kTimes](std::int64_t n) { return Sale{0, sale(kTimes.at(static_cast<std::size_t>(n))).time, 1}; });
      const auto windows =
          input.with_event_time(&Sale::time, ascending()).key_by(&Sale::key).window(sliding(10ms, 5ms));
      note(windows.allowed_lateness(lateness).drop_late().with_bounds().count().map(
          [](const auto& window) { return std::pair(window.end.time_since_epoch().count(), window.value); }));
    };
  };
  stop_at(3, allowing(0ms));
  EXPECT_THAT(std::exchange(seen, {}), ElementsAre("(5,1)", "(10,1)"));
  stop_at(6, allowing(100ms), 3);
  EXPECT_THAT(std::exchange(seen, {}), ElementsAre("(15,2)", "(20,2)", "(20,3)", "(15,3)"));
  finish_at(8, allowing(0ms), 1);
  EXPECT_THAT(seen, ElementsAre("(25,3)", "(30,2)"));
}

TEST_F(Upgrade, TheWatermarkCanBeResetOnce) {
  const auto describe = [&](Environment& env) {
    const auto input =
        feed(env).map([](std::int64_t n) { return sale(std::array{9000, 30, 3}.at(static_cast<std::size_t>(n))); });
    input.with_event_time(&Sale::time, ascending())
        .key_by(&Sale::key)
        .window(tumbling(10ms))
        .drop_late()
        .count()
        .discard();
  };
  stop_at(1, describe);
  EXPECT_EQ(stop_at(2, [&](Environment& env) { describe(env.reset_watermark()); }).at("count").late(), 0);
  EXPECT_EQ(stop_at(3, [&](Environment& env) { describe(env.reset_watermark()); }).at("count").late(), 1);
}

TEST_F(Upgrade, AStateThatIsNamedLateWaitsThroughCheckpointsAndRescales) {
  const auto remembering = [&]<class T>(T /*type*/) {
    return [this](Environment& env) {
      note(keyed(env).process<T>([](const Sale& s, KeyedProcessContext<std::int64_t, T>& context) {
        const ValueState<T> last(context, "last");
        if (last.value()) context.emit(*last.value());
        last.update(static_cast<T>(s.value));
      }));
    };
  };
  stop_at(3, remembering(std::int16_t{}));
  stop_at(3, remembering(std::int64_t{}), 3);
  const Job job = start(remembering(std::int64_t{}), 8);
  feed_until(4);
  ASSERT_TRUE(job.rescale(1));
  finish(job, 6);
  EXPECT_THAT(seen, ElementsAre("0", "1", "2"));
}

TEST_F(Upgrade, ARemovedOrNewlyExpiringStateIsRefused) {
  struct Marks {
    void open(RuntimeContext& context) { mark = {context, name, ttl}; }
    void operator()(const Sale& /*sale*/, KeyedProcessContext<std::int64_t, int>& /*context*/) const {
      mark.update(true);
    }
    std::string name;
    std::optional<Ttl> ttl{};
    ValueState<bool> mark{};
  };
  const auto with = [&](const Marks& marks) {
    return [=, this](Environment& env) { keyed(env).process<int>(marks).discard(); };
  };
  stop_at(3, with({"a"}));
  EXPECT_THAT(refusal_of(with({"b"})), HasSubstr("no longer has the state \"a\""));
  EXPECT_THAT(refusal_of(with({"a", Ttl{1h}})), HasSubstr("had no expiry, and now has expiry in processing time"));
}

}  // namespace
}  // namespace millrace::test
