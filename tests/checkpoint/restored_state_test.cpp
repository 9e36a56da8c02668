#include "support/resumable.hpp"

namespace millrace::test {
namespace {

using RestoredState = Resumable;

TEST_F(RestoredState, ThatIsOverTheLimitIsRefused) {
  const auto within = [this](std::size_t limit) {
    return [=, this](Environment& env) {
      const auto texts =
          feed(env.set_state_limit(limit)).map([](std::int64_t n) { return std::pair(n, std::string(100'000, 'x')); });
      texts.key_by<0>().max<1>().name("hoard").discard();
    };
  };
  stop_at(20, within(0));
  EXPECT_THAT(refusal_of(within(1 << 20)), HasSubstr("passed its limit of 1048576 bytes, and operator \"hoard\""));
  EXPECT_EQ(stop_at(20, within(4 << 20)).status, JobStatus::stopped);
}

TEST_F(RestoredState, MayBecomeTheFirstAlternativeOfAVariant) {
  const auto remembering = [this]<class T>(const T& /*type*/) {
    return [this](Environment& env) {
      note(sales(env).key_by(&Sale::key).process<T>([](const Sale& s, KeyedProcessContext<std::int64_t, T>& context) {
        const ValueState<T> last(context, "last");
        if (last.value()) context.emit(*last.value());
        last.update(s.value + 10);
      }));
    };
  };
  stop_at(3, remembering(std::int64_t{}));
  finish_at(4, remembering(std::variant<std::int64_t, std::string>{}));
  EXPECT_THAT(seen, ElementsAre("10"));
}

class SavedSum : public Resumable {
 protected:
  template <class V>
  auto keyed(Environment& env, std::array<V, 3> values) {
    return feed(env)
        .map([values](std::int64_t n) { return std::pair(0, values.at(static_cast<std::size_t>(n))); })
        .with_event_time([](const auto& /*row*/) { return Timestamp(); }, ascending())
        .template key_by<0>();
  }
};

TEST_F(SavedSum, StaysExactWhenItsFieldIsWidened) {
  stop_at(2, [&](Environment& env) { note(keyed<int>(env, {INT_MAX, INT_MAX, 0}).until_end().sum<1>()); });
  finish_at(3, [&](Environment& env) { note(keyed<std::int64_t>(env, {0, 0, 2}).until_end().sum<1>()); });
  EXPECT_THAT(seen, ElementsAre("(0,4294967296)"));
}

TEST_F(SavedSum, StaysExactWhenLatenessComesAndGoes) {
  const auto allowing = [this](Duration lateness) {
    return [=, this](Environment& env) {
      const auto windows = keyed<int>(env, {INT_MAX, 1, -5}).window(tumbling(10ms));
      note(windows.allowed_lateness(lateness).drop_late().sum<1>());
    };
  };
  stop_at(2, allowing(0ms));
  stop_at(2, allowing(1ms));
  finish_at(3, allowing(0ms));
  EXPECT_THAT(seen, ElementsAre(to_text(std::pair(0, INT_MAX - 4))));
}

}  // namespace
}  // namespace millrace::test
