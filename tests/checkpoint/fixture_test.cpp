// Each folder below fixtures/ holds what a release left of the job here, stopped half way. None may ever be changed,
// nor may the job's uids, types and settings. To add one for a new format, set MILLRACE_NEW_FIXTURE to its path.

#include "support/resumable.hpp"

namespace millrace::test {
namespace {

using SaleContext = KeyedProcessContext<std::int64_t, std::string>;

constexpr std::int64_t kSales = 40;

struct EveryState {
  void open(RuntimeContext& context) {
    last = {context, "value", Ttl{70ms, TimeDomain::event}};
    all = {context, "list"};
    by_parity = {context, "map", Ttl{90ms, TimeDomain::event}};
    rules = {context, "rules"};
  }

  void first(const Sale& s, SaleContext& context) const {
    context.emit(to_text(std::tuple(s.value, last.value(), all.get().size(), by_parity.entries())));
    last.update(s);
    all.add(s.value);
    by_parity.put(s.value % 2 == 0 ? "even" : "odd", s.value);
    context.register_event_time_timer(s.time + 100ms);
  }

  void second(const Sale& s, SaleContext& /*context*/) const { rules.put(s.value, to_text(s.key)); }
  void on_timer(Timestamp time, SaleContext& context) const {
    context.emit(to_text(std::pair(time, rules.entries().size())));
  }

  ValueState<Sale> last;
  ListState<std::int64_t> all;
  MapState<std::string, std::int64_t> by_parity;
  BroadcastState<std::int64_t, std::string> rules;
};

class Fixtures : public Resumable {
 protected:
  Fixtures() { std::filesystem::current_path(folder.path()); }
  ~Fixtures() override { std::filesystem::current_path(home_); }

  /// Until the input ends, the calls of map_async for the last records get no answer.
  void describe(Environment& env, bool answers) {
    const auto input = sales(env).with_event_time(&Sale::time, ascending()).uid("time");
    const auto keyed = input.key_by(&Sale::key);
    std::vector<DataStream<std::string>> results;
    const auto add = [&](const std::string& uid, const auto& stream) {
      results.push_back(stream.uid(uid).map([uid](const auto& record) { return uid + ' ' + to_text(record); }));
    };
    add("rolling", keyed.sum(&Sale::value));
    add("totals", input.key_by("key").until_end().count());
    add("counted", keyed.count_window(4).max(&Sale::value));
    add("counted-sliding", keyed.count_window(4, 3).max(&Sale::value));
    add("panes", keyed.window(sliding(12ms, 4ms)).drop_late().sum(&Sale::value));
    add("sessions", keyed.window(session(5ms)).drop_late().trigger(PurgingTrigger(CountTrigger(4))).count());
    add("early", keyed.window(tumbling(30ms)).drop_late().trigger(EarlyTrigger(7ms)).count());
    add("joined", keyed.interval_join(keyed, 1ms, 6ms).drop_late().apply([](const Sale& a, const Sale& b) {
      return a.value * b.value;
    }));
    add("best", input.top_n(25, &Sale::value));
    add("process", keyed.process<std::string>([](const Sale& s, SaleContext& context) {
      const ValueState<std::int64_t> first(context, "named late");
      if (first.empty()) first.update(s.value);
      context.emit(to_text(*first.value()));
    }));
    add("states", keyed.connect(input.broadcast()).process<std::string>(EveryState{}));
    add("calls", input.map_async<Sale>([answers](const Sale& s, const AsyncResult<Sale>& result) {
      if (answers || s.value < kSales / 4) result.complete(s);
    }));
    DataStream<std::string> all =
        env.read_lines("in.txt").uid("file").union_with(env.from_elements("x", "y").uid("elements"));
    for (const DataStream<std::string>& each : results) all = all.union_with(each);
    all.write_lines("one/all.txt").uid("one");
    all.sink_to(RollingFiles{"rolled/part.txt", 3000}).uid("rolled");
  }

  void prepare_files() const {
    for (const char* name : {"checkpoints", "one", "rolled"}) {
      std::filesystem::remove_all(folder / name);
      std::filesystem::create_directory(folder / name);
    }
    folder.write("in.txt", "a line\n");
  }

  std::vector<std::string> sorted_lines(const char* name) const {
    std::vector<std::string> lines = published_lines(folder / name);
    std::ranges::sort(lines);
    return lines;
  }

  void write_fixture(const std::filesystem::path& path) {
    prepare_files();
    {
      const Job job = start([&](Environment& env) { describe(env, false); }, 3);
      feed_until(kSales / 2);
      job.checkpoint();
    }
    std::filesystem::remove(checkpoints().front());
    std::filesystem::remove(folder / "checkpoints/lock");
    std::filesystem::copy(folder.path(), path, std::filesystem::copy_options::recursive);
  }

 private:
  std::filesystem::path home_ = std::filesystem::current_path();
};

TEST_F(Fixtures, EveryStoredVersionResumesToTheSameOutput) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no job runs yet
  if (const char* path = std::getenv("MILLRACE_NEW_FIXTURE")) write_fixture(path);
  const auto job = [&](Environment& env) { describe(env, true); };
  prepare_files();
  finish_at(kSales, job);
  const std::vector<std::string> expected = sorted_lines("one");
  ASSERT_GT(expected.size(), 6 * kSales);

  int versions = 0;
  for (const auto& fixture : std::filesystem::directory_iterator(CHECKPOINT_FIXTURES)) {
    SCOPED_TRACE(fixture.path());
    prepare_files();
    std::filesystem::copy(fixture, folder.path(),
                          std::filesystem::copy_options::recursive | std::filesystem::copy_options::overwrite_existing);
    EXPECT_EQ(finish_at(kSales, job).at("from_source").records_out(), kSales / 2);
    EXPECT_EQ(sorted_lines("one"), expected);
    EXPECT_EQ(sorted_lines("rolled"), expected);
    ++versions;
  }
  EXPECT_GT(versions, 0);
}

// The first release left this job stopped in the middle of a line. A reader has since taken its rolled file.
TEST_F(Fixtures, FollowedAndWatchedFilesGoOnFromTheFirstRelease) {
  std::filesystem::copy(std::filesystem::path(CHECKPOINT_FIXTURES) / "../file_fixtures/format-1", folder.path(),
                        std::filesystem::copy_options::recursive);
  run_in(folder,
         "mkdir rolled && echo 'o' >> app.log && mv app.log app.log.1 && echo three > app.log && echo new > in/b");
  const Job job = start([](Environment& env) {
    env.read_lines(Files("app.log").follow())
        .uid("followed")
        .union_with(env.read_lines(Files("in").watch(1ms)).uid("watched"))
        .sink_to(RollingFiles{"rolled/part.txt"})
        .uid("rolled");
  });
  ASSERT_TRUE(eventually([&] { return job.metrics().records_read >= 3; }));
  job.stop();
  job.wait();
  EXPECT_THAT(sorted_lines("rolled"), ElementsAre("new", "three", "two"));
}

}  // namespace
}  // namespace millrace::test
