#include "support/resumable.hpp"

#include <fstream>
#include <random>
#include <thread>

namespace millrace::test {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> numbers_as_lines(std::int64_t count) {
  std::vector<std::string> lines;
  for (const std::int64_t n : first_numbers(static_cast<std::size_t>(count))) lines.push_back(std::to_string(n));
  return lines;
}

class ExactlyOnce : public Resumable {
 protected:
  ExactlyOnce() {
    fs::create_directory(folder / "one");
    fs::create_directory(folder / "rolled");
  }

  void write(const DataStream<std::int64_t>& stream) const {
    stream.write_lines(folder / "one/all.txt");
    stream.sink_to(RollingFiles{folder / "rolled/part.txt", 12});
  }

  void expect_all_of(std::int64_t count) const {
    EXPECT_EQ(published_lines(folder / "one"), numbers_as_lines(count));
    EXPECT_EQ(published_lines(folder / "rolled"), numbers_as_lines(count));
  }

  Describe both = [this](Environment& env) { write(feed(env)); };
};

TEST_F(ExactlyOnce, RolledFilesAppearOnlyOnceCommitted) {
  const Job job = start(both);
  feed_until(20);
  ASSERT_TRUE(eventually([&] { return job.metrics().at("sink_to").records_in() == 20; }));
  EXPECT_THAT(published_lines(folder / "rolled"), IsEmpty());
  job.checkpoint();
  EXPECT_TRUE(eventually([&] { return published_lines(folder / "rolled").size() > 12; }));
  EXPECT_THAT(published_lines(folder / "one"), IsEmpty());
}

TEST_F(ExactlyOnce, AFlippedByteAnywhereFallsBackAndDoublesNothing) {
  {
    const Job job = start(both);
    feed_until(9);
    job.checkpoint();
    finish(job, 30);
  }
  const Folder pristine;
  fs::copy(folder.path(), pristine.path(), fs::copy_options::recursive);
  const std::vector<std::string> files = checkpoints();
  const std::uint64_t size = fs::file_size(files.back());
  for (std::uint64_t offset = 0; offset < size; offset += offset < 40 || offset + 60 > size ? 3 : 41) {
    SCOPED_TRACE(offset);
    fs::remove_all(folder.path());
    fs::copy(pristine.path(), folder.path(), fs::copy_options::recursive);
    flip_byte(files.back(), offset);
    EXPECT_EQ(finish_at(30, both).checkpoints.restored_from, files.front());
    expect_all_of(30);
  }
}

TEST_F(ExactlyOnce, WithEveryCheckpointDamagedTheJobIsRefused) {
  stop_at(5, both);
  flip_byte(checkpoints().front(), 20);
  fs::resize_file(checkpoints().back(), 0);
  EXPECT_THAT(refusal_of(both), AllOf(HasSubstr("is damaged"), HasSubstr("no checkpoint to fall back on")));
}

TEST_F(ExactlyOnce, OutputThatHasBeenDamagedIsRefused) {
  stop_at(5, both);
  flip_byte(folder / "one/all.txt", 2);
  EXPECT_THAT(refusal_of(both),
              AllOf(HasSubstr("bytes that it had written of"), HasSubstr("--discard-state 'write_lines'")));
}

TEST_F(ExactlyOnce, AFullDiskFailsTheJobAndLosesNothing) {
  for (std::int64_t room = 0, end = 4; room < 1500; room += 149, ++end) {
    const Job job = start(both);
    feed_until(end);
    job.checkpoint();
    disk->leave_room_for(room / 4);
    EXPECT_THAT(error_of([&] { finish(job, 100); }), HasSubstr("No space left"));
    disk->leave_room_for(INT64_MAX);
  }
  finish_at(100, both);
  expect_all_of(100);
}

TEST_F(ExactlyOnce, LosesNothingWhenThePowerIsCutAtAnyMoment) {
  constexpr std::int64_t kRecords = 400;
  for (unsigned seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    for (const char* name : {"checkpoints", "one", "rolled"}) fs::remove_all(folder / name);
    for (const char* name : {"one", "rolled"}) fs::create_directory(folder / name);
    for (std::int64_t changes = 1, cuts = 0;; changes += 1 + changes / 3, ++cuts) {
      disk->cut_power_after(changes + static_cast<std::int64_t>(random() % 8));
      const std::string error = error_of([&] {
        Environment env = environment(1 + static_cast<int>(random() % 3));
        env.set_checkpoint_interval(1ms).set_tuning({.turn_records = 4});
        const auto all = numbers(env, kRecords);
        all.write_lines(folder / "one/all.txt");
        all.sink_to(RollingFiles{folder / "rolled/part.txt", 200});
        env.execute();
      });
      const bool was_cut = disk->has_lost_power();
      disk->reboot(random() % 2 == 0);
      ASSERT_THAT(error, HasSubstr(was_cut && error != "no error" ? "the power is off" : "no error"));
      if (error == "no error") {
        EXPECT_GT(cuts, 3);
        break;
      }
    }
    expect_all_of(kRecords);
  }
}

TEST_F(ExactlyOnce, APackedFileWithAHeaderIsContinued) {
  for (const std::string name : {"sales.csv.gz", "sales.csv.zst"}) {
    fs::remove_all(folder / "checkpoints");
    const auto describe = [&](Environment& env) { sales(env).write_csv(folder / name); };
    stop_at(2, describe);
    finish_at(3, describe);
    Environment env;
    EXPECT_THAT(results(env, env.read_csv<Sale>(folder / name)), ElementsAre(sale(0), sale(1), sale(2)));
  }
}

TEST_F(ExactlyOnce, ARolledFileThatIsLostIsToldFromOneThatAReaderHasTaken) {
  const auto rolling = [this](Environment& env) { feed(env).sink_to(RollingFiles{folder / "rolled/part.txt"}); };
  const auto take_files = [this] {
    for (const fs::directory_entry& file : fs::directory_iterator(folder / "rolled")) fs::remove(file);
  };
  stop_at(3, rolling);
  take_files();
  stop_at(5, rolling);
  EXPECT_THAT(published_lines(folder / "rolled"), ElementsAre("3", "4"));

  // A folder in its place makes the next file fail to be published, after the checkpoint that holds it.
  {
    const Job job = start(rolling);
    feed_until(7);
    job.checkpoint();  // The sink has then started, and will not move the folder aside as a file from a later run.
    fs::create_directory(folder / "rolled/part-000003.txt");
    job.stop();
    EXPECT_THAT(error_of([&] { job.wait(); }), HasSubstr("cannot publish"));
  }
  take_files();
  const std::string refusal = refusal_of(rolling);
  ASSERT_THAT(refusal, AllOf(HasSubstr("inprogress has gone"), HasSubstr("create the empty file ")));
  const std::size_t record = refusal.rfind("rolled-");
  folder.write("checkpoints/" + refusal.substr(record, refusal.find('.', record) - record), "");
  finish_at(8, rolling);
  EXPECT_THAT(published_lines(folder / "rolled"), ElementsAre("7"));
}

TEST_F(ExactlyOnce, PathsMayBeSpeltInAnotherWayOnARestore) {
  fs::create_directory_symlink(folder.path(), folder / "link");
  const auto below = [this](const std::string& prefix) {
    return [this, prefix](Environment& env) {
      const auto stream = feed(env);
      stream.write_lines(folder / (prefix + "one/all.txt"));
      stream.sink_to(RollingFiles{folder / (prefix + "rolled/part.txt"), 12});
    };
  };
  stop_at(5, below(""));
  finish_at(9, below("link/"));
  EXPECT_TRUE(finish_at(9, below("./")).checkpoints.had_finished);
  expect_all_of(9);
}

/// Stands for a database with transactions.
struct Ledger {
  std::mutex mutex;
  std::map<std::uint64_t, std::vector<std::int64_t>> prepared;
  std::vector<std::int64_t> visible;
  std::uint64_t transactions = 0;
  bool is_down = false;
};

struct LedgerSink {
  void operator()(std::int64_t n) { open_rows.push_back(n); }

  std::uint64_t prepare_commit() {
    const std::lock_guard lock(ledger->mutex);
    ledger->prepared[++ledger->transactions] = std::exchange(open_rows, {});
    return ledger->transactions;
  }

  void commit(std::uint64_t transaction) const {
    const std::lock_guard lock(ledger->mutex);
    if (ledger->is_down) throw std::runtime_error("the ledger is down");
    std::ranges::copy(std::exchange(ledger->prepared[transaction], {}), std::back_inserter(ledger->visible));
  }

  Ledger* ledger;
  std::vector<std::int64_t> open_rows{};
};

TEST_F(ExactlyOnce, AUsersSinkCommitsAfterTheCheckpointEvenAcrossACrashOrARescale) {
  Ledger ledger;
  const auto describe = [&](Environment& env) { feed(env).sink_to(LedgerSink{&ledger}); };
  {
    const Job job = start(describe, 3);
    feed_until(10);
    ASSERT_TRUE(job.rescale(2));
    feed_until(20);
    {
      const std::lock_guard lock(ledger.mutex);
      EXPECT_THAT(ledger.visible, IsEmpty());
      ledger.is_down = true;
    }
    job.checkpoint();
    EXPECT_THAT(error_of([&] { job.wait(); }), HasSubstr("the ledger is down"));
  }
  ledger.is_down = false;
  finish_at(30, describe, 1);
  EXPECT_THAT(ledger.visible, testing::UnorderedElementsAreArray(first_numbers(30)));
}

TEST_F(ExactlyOnce, WithoutCheckpointsATransactionalOutputCommitsAtTheEnd) {
  struct Output : TransactionalOutput {
    explicit Output(std::string& committed) : visible(committed) {}
    void write(std::string_view records, RuntimeContext& /*context*/) override { held += records; }
    std::string prepare_commit(RuntimeContext& /*context*/) override { return std::exchange(held, ""); }
    void commit(const std::string& transaction, RuntimeContext& /*context*/) override { visible += transaction; }

    std::string& visible;
    std::string held;
  };
  std::string visible;
  finish_at(2, [&](Environment& env) { feed(env.set_checkpoint_dir("")).sink_to(Output(visible)); });
  EXPECT_EQ(visible, "0\n1\n");
  stop_at(3, [&](Environment& env) { feed(env).sink_to(Output(visible)); });
  EXPECT_EQ(visible, "0\n1\n0\n1\n2\n");
}

class ResumedInput : public Resumable {
 protected:
  /// Reads a record at a time, and stops the job once it has seen `count` more of them.
  template <class Read>
  void read_some(std::size_t count, Read read) {
    struct Holds {
      void open(RuntimeContext& context) { stop = context.stop_token(); }
      void operator()(const typename std::invoke_result_t<Read, Environment&>::Record& record) const {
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
