// window_fixtures/format-1 holds what the first release left of the job here, stopped half way. It may never be
// changed, nor may the job's uids, types and settings.

#include "support/resumable.hpp"

namespace millrace::test {
namespace {

class WindowFixture : public Resumable {
 protected:
  static constexpr std::int64_t kSales = 60;

  /// With `lateness`, the built-in aggregations keep whole windows in place of panes.
  void describe(Environment& env, Duration lateness = 0ms) {
    using Word = std::pair<std::string, std::int64_t>;
    const auto input = sales(env).with_event_time(&Sale::time, out_of_order_by(5ms)).uid("time");
    const auto keyed = input.key_by(&Sale::key);
    const auto words = input.map([](const Sale& s) { return Word(to_text(s.key), s.value % 7); }).key_by<0>();
    const auto windows_of = [lateness](const auto& stream) {
      return stream.window(sliding(20ms, 4ms)).allowed_lateness(lateness).drop_late();
    };
    const auto add = [this](const std::string& uid, const auto& stream) {
      results_.push_back(stream.uid(uid).map([uid](const auto& record) { return uid + ' ' + to_text(record); }));
    };
    const auto plus = [](const Sale& a, const Sale& b) {
      return Sale{a.key, std::max(a.time, b.time), a.value + b.value};
    };
    const auto product = [](const Sale& a, const Sale& b) { return a.value * b.value; };
    add("count", windows_of(keyed).count());
    add("sum", windows_of(keyed).sum(&Sale::value));
    add("max", windows_of(keyed).max(&Sale::value));
    add("min_by", windows_of(keyed).min_by(&Sale::key));
    add("mergeable", windows_of(keyed).reduce(mergeable(plus)));
    add("word sum", windows_of(words).sum<1>());
    add("word min", windows_of(words).min<1>());
    add("reduce", windows_of(keyed).reduce(plus));
    add("join", keyed.join(keyed).window(tumbling(8ms)).drop_late().apply(product));
    add("as of", keyed.as_of_join(keyed).drop_late().apply(product));
    DataStream<std::string> all = results_.front();
    for (const DataStream<std::string>& each : std::span(results_).subspan(1)) all = all.union_with(each);
    results_.clear();
    note(all);
  }

  std::vector<std::string> take_sorted() {
    std::ranges::sort(seen);
    return std::exchange(seen, {});
  }

 private:
  std::vector<DataStream<std::string>> results_;
};

TEST_F(WindowFixture, EveryKindOfWindowAndJoinGoesOnFromTheFirstRelease) {
  const auto job = [this](Environment& env) { describe(env); };
  stop_at(kSales / 2, job, 3);
  seen.clear();
  finish_at(kSales, job);
  const std::vector<std::string> expected = take_sorted();
  ASSERT_GT(expected.size(), 5 * kSales);

  for (const Duration lateness : {0ms, 3ms}) {
    std::filesystem::remove_all(folder / "checkpoints");
    std::filesystem::copy(std::filesystem::path(CHECKPOINT_FIXTURES) / "../window_fixtures/format-1",
                          folder / "checkpoints");
    finish_at(kSales, [&](Environment& env) { describe(env, lateness); });
    EXPECT_EQ(take_sorted(), expected) << "with a lateness of " << lateness.count() << " ms";
  }
}

}  // namespace
}  // namespace millrace::test
