#include "support/resumable.hpp"

#include <fstream>
#include <thread>

namespace millrace::test {
namespace {

namespace fs = std::filesystem;

class ResumedInput : public Resumable {
 protected:
  /// Reads a record at a time, and stops the job once it has seen `count` more of them.
  template <class Read>
  void read_some(std::size_t count, Read read) {
    struct Holds {
      void open(RuntimeContext& context) { stop = context.stop_token(); }
      void operator()(const std::invoke_result_t<Read, Environment&>::Record& record) const {
        seen->push_back(to_text(record));
        if (--*left > 0) return;
        ASSERT_TRUE(eventually([this] { return stop.stop_requested(); }));
      }
      std::vector<std::string>* seen;
      std::atomic<std::int64_t>* left;
      std::stop_token stop{};
    };
    std::atomic<std::int64_t> left = static_cast<std::int64_t>(count);
    const Job job =
        start([&](Environment& env) { read(env.set_tuning({.turn_records = 1})).for_each(Holds{&seen, &left}); }, 1);
    ASSERT_TRUE(eventually([&] { return left <= 0 || job.metrics().status != JobStatus::running; }));
    job.stop();
    job.wait();
  }

  void append(const std::string& name, std::string_view text) const {
    std::ofstream(folder / name, std::ios::app) << text;
  }
};

TEST_F(ResumedInput, GoesOnInTheMiddleOfACsvFileOfASet) {
  constexpr int kRows = 9000;  // More than a header is worked out from.
  std::vector<std::string> expected;
  for (const char* name : {"a.csv", "b.csv"}) {
    std::string text = "\xEF\xBB\xBFSales report\r\n\r\nValue;time;key\r\n";
    for (int row = 0; row < kRows; ++row) {
      text += fmt::format("{};{};{}\r\n", expected.size(), to_text(sale(5).time), 2);
      expected.push_back(to_text(Sale{2, sale(5).time, std::ssize(expected)}));
    }
    folder.write(name, text);
  }
  const auto read = [&](Environment& env) { return env.read_csv<Sale>(folder / "*.csv"); };
  read_some(10, read);
  EXPECT_LT(seen.size(), kRows);
  read_some(kRows, read);
  EXPECT_LT(seen.size(), 2 * kRows);
  finish_at(0, [&](Environment& env) { note(read(env)); }, 3);
  EXPECT_EQ(seen, expected);
}

TEST_F(ResumedInput, GoesOnFromBetweenBlocksThatWereReadInParallel) {
  constexpr int kLines = 60'000;
  std::string text;
  for (int line = 0; line < kLines; ++line) text += std::to_string(line) + '\n';
  folder.write("in.txt", text);
  std::atomic<int> passed = 0;
  std::atomic<int> allowed = 0;
  const auto describe = [&](Environment& env) {
    note(env.set_tuning({.turn_records = 200}).read_lines(folder / "in.txt").filter([&](const std::string& /*line*/) {
      if (++passed > allowed) std::this_thread::sleep_for(100us);
      return true;
    }));
  };
  for (const int lines : {20'000, 30'000, 40'000}) {
    allowed = lines;
    const Job job = start(describe, 3);
    ASSERT_TRUE(eventually([&] { return passed >= lines; }));
    job.stop();
    job.wait();
  }
  allowed = kLines;
  finish_at(0, describe);
  std::string read;
  for (const std::string& line : seen) read += line + '\n';
  EXPECT_TRUE(read == text);
}

TEST_F(ResumedInput, AReplacedFileIsRefusedUntilItsStateIsDiscarded) {
  folder.write("a.txt", "first\n");
  folder.write("b.txt", "0123456\n1234567\n2345678\n3456789\n");
  const auto read = [&](Environment& env) { return env.read_lines(folder / "*.txt"); };
  const auto describe = [&](Environment& env) { note(read(env)); };
  read_some(2, read);
  flip_byte(folder / "b.txt", 3);
  EXPECT_THAT(refusal_of(describe),
              AllOf(HasSubstr("b.txt has been replaced"), HasSubstr("--discard-state 'read_lines'")));
  flip_byte(folder / "b.txt", 3);
  folder.write("a.txt", "other\n");
  EXPECT_THAT(refusal_of(describe), HasSubstr("a.txt has been replaced"));

  // The same command again does not discard the new position, unless that does not fit either.
  const auto discarding = [&](Environment& env) { return read(env.discard_state("read_lines")); };
  seen.clear();
  read_some(2, discarding);
  read_some(1, discarding);
  EXPECT_THAT(seen, ElementsAre("other", "0123456", "1234567"));
  folder.write("b.txt", "new\n");
  seen.clear();
  finish_at(0, [&](Environment& env) { note(discarding(env)); });
  EXPECT_THAT(seen, ElementsAre("other", "new"));
}

TEST_F(ResumedInput, AFollowedFileIsFoundAfterARotationAndDoesNotHoldUpACheckpoint) {
  folder.write("log", "one\ntw");
  const auto read = [&](Environment& env) { return env.read_lines(Files(folder / "log").follow()); };
  {
    const Job job = start([&](Environment& env) { note(read(env)); });
    ASSERT_TRUE(eventually([&] { return job.metrics().records_read == 1; }));
    job.checkpoint();
    ASSERT_TRUE(job.rescale(3));
    job.checkpoint();
  }
  append("log", "o\n");
  fs::rename(folder / "log", folder / "log.1");
  folder.write("log", "three\n");
  read_some(2, read);
  EXPECT_THAT(seen, ElementsAre("one", "two", "three"));
}

TEST_F(ResumedInput, AWatchedFolderCanBeStoppedAtAnyMoment) {
  constexpr int kFiles = 300;
  fs::create_directory(folder / "in");
  for (int n = 0; n < kFiles; ++n) folder.write(fmt::format("in/{:03}", n), std::to_string(n));
  while (seen.size() < kFiles) {
    const Job job = start([&](Environment& env) { note(env.read_lines(Files(folder / "in").watch(1ms))); });
    while (job.metrics().records_read == 0) std::this_thread::yield();
    job.stop();
    job.wait();
  }
  EXPECT_EQ(seen, numbers_as_lines(kFiles));
}

TEST_F(ResumedInput, AWatchedFolderReadsOnlyWhatIsNew) {
  fs::create_directory(folder / "in");
  folder.write("in/b", "b\n");
  const auto read = [&](Environment& env) { return env.read_lines(Files(folder / "in").watch(2ms)); };
  read_some(1, read);
  folder.write("in/a", "a\n");
  read_some(1, read);
  folder.write("in/c", "c\n");
  read_some(1, read);
  EXPECT_THAT(seen, ElementsAre("b", "a", "c"));
}

TEST_F(ResumedInput, AWatchedFolderIsScannedHoweverOftenCheckpointsInterruptItsWaitAndKeepsTrackOfRenames) {
  run_in(folder, "mkdir in && echo a > in/a && echo b > in/b");
  const auto read = [&](Environment& env) {
    return env.set_checkpoint_interval(1ms).read_lines(Files(folder / "in").watch(100ms));
  };
  {
    const Job job = start([&](Environment& env) { note(read(env)); });
    ASSERT_TRUE(eventually([&] { return job.metrics().records_read == 2; }));
    run_in(folder, "cd in && echo d > .d && mv b c && mv a b && mv .d d");
    ASSERT_TRUE(eventually([&] { return job.metrics().records_read == 3; }));
    job.stop();
    job.wait();
  }
  folder.write("in/e", "e");
  read_some(1, read);
  EXPECT_THAT(seen, ElementsAre("a", "b", "d", "e"));
}

TEST_F(ResumedInput, AWatchedFileIsReadAgainOnlyIfItsContentIsNew) {
  fs::create_directory(folder / "in");
  const std::string start(20'000, 'x');
  for (const char* name : {"in/a", "in/b", "in/c"}) folder.write(name, start + name);
  read_some(3, [&](Environment& env) { return env.read_lines(Files(folder / "in").watch(2ms)); });
  fs::rename(folder.write("new", start + "in/a"), folder / "in/a");
  fs::rename(folder / "in/b", folder / "in/b.done");
  fs::rename(folder.write("new", start + "in/C"), folder / "in/c");
  seen.clear();
  read_some(1, [&](Environment& env) { return env.read_lines(Files(folder / "./in").watch(2ms)); });
  EXPECT_THAT(seen, ElementsAre(testing::EndsWith("in/C")));
}

TEST_F(ResumedInput, AFinishedJobIsRefusedOnceItsInputHasChanged) {
  const std::string start(20'000, 'x');
  const auto describe = [&](Environment& env) { note(env.read_lines(folder / "*.txt")); };
  folder.write("a.txt", start + "1");
  folder.write("b.txt", "moved away later");
  finish_at(0, describe);
  fs::remove(folder / "b.txt");
  fs::rename(folder.write("new", start + "1"), folder / "a.txt");
  EXPECT_TRUE(finish_at(0, describe).checkpoints.had_finished);

  fs::rename(folder.write("new", start + "2"), folder / "a.txt");
  EXPECT_THAT(refusal_of(describe),
              AllOf(HasSubstr("a.txt has been replaced or changed"), HasSubstr("remove its checkpoint folder")));
  folder.write("a.txt", start + "1\nmore");
  EXPECT_THAT(refusal_of(describe), HasSubstr("a.txt has grown"));
  folder.write("a.txt", start + "1");
  folder.write("c.txt", "");
  EXPECT_THAT(refusal_of(describe), HasSubstr("c.txt has been added"));
}

TEST_F(ResumedInput, AFinishedJobIsRefusedIfItHasMoreRecordsOrAnInputThatCannotBeCompared) {
  finish_at(0, [](Environment& env) { numbers(env, 3).discard(); });
  EXPECT_THAT(refusal_of([](Environment& env) { numbers(env, 4).discard(); }), HasSubstr("from 3 to 4"));
  fs::remove_all(folder / "checkpoints");
  const auto from_device = [](Environment& env) { env.read_lines("/dev/null").without_replay().discard(); };
  finish_at(0, from_device);
  EXPECT_THAT(refusal_of(from_device), HasSubstr("cannot be read again to compare"));
}

TEST_F(ResumedInput, AnInputThatHadEndedInAStoppedJobMustNotGainFiles) {
  folder.write("a.txt", "a");
  const auto describe = [&](Environment& env) {
    env.read_lines(folder / "*.txt").key_by(std::identity()).until_end().count().discard();
    feed(env).discard();
  };
  {
    const Job job = start(describe);
    ASSERT_TRUE(eventually([&] { return job.metrics().at("count").records_out() == 1; }));
    job.checkpoint();
  }
  folder.write("b.txt", "b");
  EXPECT_THAT(refusal_of(describe), HasSubstr("b.txt has been added"));
}

TEST_F(ResumedInput, GoesOnInTheMiddleOfAJsonArrayInUtf16) {
  std::string text = "\xFF\xFE";
  std::vector<std::string> expected;
  for (int n = 0; n < 50; ++n) {
    for (const char letter : fmt::format("{}[{}]{}", n == 0 ? '[' : ',', n, n == 49 ? "]" : "")) text += {letter, '\0'};
    expected.push_back(fmt::format("({})", n));
  }
  folder.write("in.json", text);
  const auto read = [&](Environment& env) { return env.read_json<std::tuple<int>>(folder / "in.json"); };
  read_some(7, read);
  EXPECT_LT(seen.size(), 50);
  finish_at(0, [&](Environment& env) { note(read(env)); });
  EXPECT_EQ(seen, expected);
}

}  // namespace
}  // namespace millrace::test
