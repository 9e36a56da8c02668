// Logs that are followed through rotations. tests/logs does the same with the real logrotate, and real kills.

#include "support/resumable.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <map>
#include <mutex>
#include <optional>

namespace millrace::test {
namespace {

struct Visit {
  std::string page;
  int count;
};
MILLRACE_RECORD(Visit, page, count)

class FollowedLog : public Resumable {
 protected:
  using Read = std::function<DataStream<std::string>(Environment&)>;

  ~FollowedLog() override { kill(); }

  Files log() const { return Files(folder / "app.log").follow(); }
  void append(const std::string& name, std::string_view text) const {
    std::ofstream(folder / name, std::ios::app) << text;
  }
  void shell(const std::string& command) const { run_in(folder, command); }

  void run() {
    job_ = std::make_unique<Job>(start(
        [this](Environment& env) {
          read(env).for_each([this](const std::string& line) {
            const std::scoped_lock lock(mutex_);
            lines_.push_back(line);
            if (line == "trigger") on_trigger();
          });
        },
        1));
  }

  /// With no last checkpoint.
  void kill() { job_.reset(); }

  void checkpoint_and_kill() {
    job_->checkpoint();
    kill();
  }

  /// The next so many records, joined by spaces, or else the job's error.
  std::string next(std::size_t count) {
    const auto has_come = [&] {
      const std::scoped_lock lock(mutex_);
      return lines_.size() >= count;
    };
    EXPECT_TRUE(eventually([&] { return has_come() || job_->metrics().status != JobStatus::running; }));
    if (!has_come()) return error_of([this] { job_->wait(); });
    const std::scoped_lock lock(mutex_);
    return fmt::format("{}", fmt::join(std::exchange(lines_, {}), " "));
  }

  std::string refusal() {
    return error_of([this] { run(); });
  }

  Read read = [this](Environment& env) { return env.read_lines(log()); };
  std::function<void()> on_trigger;  ///< Holds the job up as it runs.

 private:
  std::mutex mutex_;
  std::vector<std::string> lines_;
  std::unique_ptr<Job> job_;
};

constexpr const char* kShift =
    "for n in 3 2 1; do for z in '' .gz; do [ ! -e app.log.$n$z ] || mv app.log.$n$z app.log.$((n+1))$z; done; done; ";

/// Each leaves an empty log.
const std::map<std::string, std::string> kRotations{
    {"create", kShift + std::string("mv app.log app.log.1 && touch app.log")},
    {"copy", kShift + std::string("cp app.log app.log.1 && : > app.log")},
    {"create_and_pack", kShift + std::string("mv app.log app.log.1 && touch app.log && gzip app.log.1")},
    {"copy_and_pack", kShift + std::string("cp app.log app.log.1 && : > app.log && gzip app.log.1")},
    {"dated", "mv app.log app-2024-05-0$(ls | wc -l).log && touch app.log"},
};

class EveryRotation : public FollowedLog,
                      public testing::WithParamInterface<std::pair<const std::string, std::string>> {
 protected:
  void rotate() const { shell(GetParam().second); }

  void rotate_twice() const {
    append("app.log", "b\n");
    rotate();
    append("app.log", "c\n");
    rotate();
    append("app.log", "d\n");
  }
};

INSTANTIATE_TEST_SUITE_P(, EveryRotation, testing::ValuesIn(kRotations),
                         [](const auto& each) { return each.param.first; });

TEST_P(EveryRotation, LosesNothingIfTheJobIsKilledBeforeItsSecondCheckpoint) {
  for (const std::string first : {"a\n", ""}) {
    shell("rm -rf *");
    folder.write("app.log", first);
    run();
    if (!first.empty()) next(1);
    kill();
    rotate_twice();
    run();
    EXPECT_EQ(next(first.empty() ? 3 : 4), first.empty() ? "b c d" : "a b c d");
    kill();
  }
}

TEST_P(EveryRotation, TwiceWhileTheJobIsDownGivesEveryNewLineInOrder) {
  folder.write("app.log", "older than the job\n");
  rotate();
  append("app.log", "a\n");
  run();
  EXPECT_EQ(next(1), "a");
  checkpoint_and_kill();
  rotate_twice();
  run();
  EXPECT_EQ(next(3), "b c d");
  checkpoint_and_kill();
  append("app.log", "e\n");
  run();
  EXPECT_EQ(next(1), "e");
}

TEST_P(EveryRotation, TwiceWhileTheJobIsBehindGivesEveryLineInOrder) {
  folder.write("app.log", "trigger\n");
  on_trigger = [this] { rotate_twice(); };
  run();
  EXPECT_EQ(next(4), "trigger b c d");
}

TEST_P(EveryRotation, APatternThatMatchesRotatedFilesReadsEachLineOnce) {
  read = [this](Environment& env) { return env.read_lines(Files(folder / "app*").follow()); };
  folder.write("app.log", "older\n");
  rotate();
  append("app.log", "a\n");
  run();
  EXPECT_EQ(next(2), "older a");
  rotate_twice();
  EXPECT_EQ(next(3), "b c d");
  append("app.log", "e\n");
  EXPECT_EQ(next(1), "e");
}

TEST_P(EveryRotation, ACsvFileGoesOnUnderItsOldHeaderUnlessItHasANewOne) {
  read = [this](Environment& env) {
    return env.read_csv<Visit>(log()).map([](const Visit& visit) { return visit.page + to_text(visit.count); });
  };
  folder.write("app.log", "count;page\n1;a\n");
  run();
  EXPECT_EQ(next(1), "a1");
  rotate();
  append("app.log", "2;b\n");
  EXPECT_EQ(next(1), "b2");
  checkpoint_and_kill();
  append("app.log", "3;c\n");
  rotate();
  append("app.log", "4;d\n");
  rotate();
  append("app.log", "page,count\ne,5\n");
  run();
  EXPECT_EQ(next(3), "c3 d4 e5");
}

TEST_P(EveryRotation, GenerationsThatStartAlikeAreToldApart) {
  const std::string banner = std::string(5000, '=') + '\n';
  read = [this](Environment& env) {
    return env.read_lines(log()).filter([](const std::string& line) { return line[0] != '='; });
  };
  folder.write("app.log", banner + "a\n");
  run();
  EXPECT_EQ(next(1), "a");
  checkpoint_and_kill();
  for (const char* line : {"b\n", "c\n"}) {
    rotate();
    append("app.log", banner + line);
  }
  run();
  EXPECT_EQ(next(2), "b c");
}

TEST_F(FollowedLog, ALineArrivesOnlyWhenItIsWhole) {
  folder.write("app.log", "one\ntw");
  run();
  EXPECT_EQ(next(1), "one");
  append("app.log", "o\nthr");
  EXPECT_EQ(next(1), "two");
  shell(kRotations.at("copy"));
  append("app.log", "ee\n");
  EXPECT_EQ(next(1), "three");
}

TEST_F(FollowedLog, AWriterMayGoOnWithTheRenamedFile) {
  folder.write("app.log", "a\n");
  run();
  EXPECT_EQ(next(1), "a");
  shell(kRotations.at("create"));
  append("app.log", "b\n");
  EXPECT_EQ(next(1), "b");
  append("app.log.1", "late\n");
  EXPECT_EQ(next(1), "late");
}

TEST_F(FollowedLog, ARotatedFilesLastLineNeedsNoLineEnd) {
  folder.write("app.log", "a\nb");
  run();
  EXPECT_EQ(next(1), "a");
  shell(kRotations.at("create"));
  append("app.log", "c\n");
  EXPECT_EQ(next(2), "b c");
}

TEST_F(FollowedLog, GoesOnWhenItsFileIsRewrittenOrRemovedOnceItHasBeenRead) {
  folder.write("app.log", "one\n");
  run();
  EXPECT_EQ(next(1), "one");
  folder.write("app.log", "longer\n");
  EXPECT_EQ(next(1), "longer");
  shell("rm app.log && echo new > app.log");
  EXPECT_EQ(next(1), "new");
}

TEST_F(FollowedLog, TheHoleThatAWriterLeavesByKeepingItsPlaceIsSkipped) {
  std::ofstream writer(folder / "app.log");
  writer << std::string(10'000, 'a') << std::endl;  // NOLINT(performance-avoid-endl): it must be flushed
  run();
  next(1);
  shell(kRotations.at("copy"));
  writer << "b\n" << std::flush;
  EXPECT_EQ(next(1), "b");
  checkpoint_and_kill();
  writer << "c\n" << std::flush;
  shell(kRotations.at("copy_and_pack"));
  writer << "d\n" << std::flush;
  run();
  EXPECT_EQ(next(2), "c d");
}

TEST_F(FollowedLog, AGapIsNamedAndMayBeAllowed) {
  for (const auto& [loss, cause] :
       {std::pair("rm app.log", "app.log has been removed"), std::pair(": > app.log", "app.log has been emptied"),
        std::pair("mv app.log app.log.2", "number 1, which came after it, is missing"),
        std::pair("xz app.log", "no copy of it is beside")}) {
    SCOPED_TRACE(loss);
    shell("rm -rf *");
    read = [this](Environment& env) { return env.read_lines(log()); };
    folder.write("app.log", "a\n");
    run();
    EXPECT_EQ(next(1), "a");
    checkpoint_and_kill();
    shell(loss);
    append("app.log", "b\n");
    EXPECT_THAT(refusal(), AllOf(HasSubstr(cause), HasSubstr("allow_gaps()")));
    read = [this](Environment& env) { return env.set_log_level(LogLevel::error).read_lines(log().allow_gaps()); };
    run();
    EXPECT_EQ(next(1), "b");
    kill();
  }
}

TEST_F(FollowedLog, FilesThatRotationHasRemovedWhileTheJobWasBehindAreAGap) {
  folder.write("app.log", "trigger\n");
  on_trigger = [this] { shell("for line in lost kept new; do mv app.log app.log.1; echo $line > app.log; done"); };
  run();
  EXPECT_EQ(next(1), "trigger");
  EXPECT_THAT(next(1), HasSubstr("others that came before"));
}

TEST_F(FollowedLog, HalfALineThatIsEmptiedAwayIsAGap) {
  folder.write("app.log", "one\ntw");
  run();
  EXPECT_EQ(next(1), "one");
  folder.write("app.log", "new\n");
  EXPECT_THAT(next(1), HasSubstr("from line 2 on is lost"));
}

TEST_F(FollowedLog, ARunningJobNeedsNoFileThatItCannotUnpack) {
  folder.write("app.log", "a\n");
  run();
  EXPECT_EQ(next(1), "a");
  shell("echo b >> app.log && mv app.log app.log.1 && echo c > app.log && xz app.log.1");
  EXPECT_EQ(next(2), "b c");
}

TEST_F(FollowedLog, IsFoundUnderAnyNameInItsFolder) {
  folder.write("app.log", "a\n");
  run();
  EXPECT_EQ(next(1), "a");
  checkpoint_and_kill();
  shell("echo b >> app.log && mv app.log saved && echo c > app.log");
  read = [this](Environment& env) { return env.read_lines(Files(folder / "./app.log").follow()); };
  run();
  EXPECT_EQ(next(2), "b c");
}

TEST_F(FollowedLog, APatternFollowsEveryLogAtOnceAndEachNewOne) {
  read = [this](Environment& env) { return env.read_lines(Files(folder / "*.log").follow()); };
  folder.write("web.log", "w1\n");
  run();
  EXPECT_EQ(next(1), "w1");
  folder.write("db.log", "d1\n");
  EXPECT_EQ(next(1), "d1");
  append("web.log", "w2\n");
  EXPECT_EQ(next(1), "w2");
  checkpoint_and_kill();
  shell("echo n1 > new.log.1 && echo n2 > new.log");
  run();
  EXPECT_EQ(next(2), "n1 n2");
  shell("echo d2 >> db.log && mv db.log db.log.1 && echo d3 > db.log");
  EXPECT_EQ(next(2), "d2 d3");
}

TEST_F(FollowedLog, ALogWhoseNameOnlyLooksRotatedKeepsItsHalfLineAndHoldsNoOtherUp) {
  read = [this](Environment& env) { return env.read_lines(Files(folder / "*.log").follow()); };
  shell("echo main > worker.log && printf ha > worker.1.log && touch -d '+1 minute' worker.1.log");
  run();
  EXPECT_EQ(next(1), "main");
  append("worker.1.log", "lf\n");
  EXPECT_EQ(next(1), "half");
}

TEST_F(FollowedLog, DatedFilesAreReadInOrderAndMayBeRemovedOnceRead) {
  read = [this](Environment& env) { return env.read_lines(Files(folder / "app-*.log").follow()); };
  folder.write("app-2024-05-09.log", "a\n");
  folder.write("app-2024-05-10.log", "b\n");
  run();
  EXPECT_EQ(next(2), "a b");
  checkpoint_and_kill();
  shell(
      "rm app-2024-05-09.log && echo c >> app-2024-05-10.log && gzip app-2024-05-10.log && echo d > "
      "app-2024-05-11.log");
  run();
  EXPECT_EQ(next(2), "c d");
}

TEST_F(FollowedLog, ADatedFileThatWasPackedBeforeItWasSeenIsRead) {
  read = [this](Environment& env) { return env.read_lines(Files(folder / "app-*.log").follow()); };
  shell("echo older | gzip > app-20240430.log.gz && echo a > app-20240501.log");
  run();
  EXPECT_EQ(next(1), "a");
  checkpoint_and_kill();
  shell("echo b > app-20240502.log && gzip *.log && echo c > app-20240503.log");
  run();
  EXPECT_EQ(next(2), "b c");
}

TEST_F(FollowedLog, ACopyUnderAnyNameInAFollowedFolderIsNotReadAgain) {
  read = [this](Environment& env) { return env.read_lines(Files(folder / "in").follow()); };
  shell("mkdir -p in/old && echo a > in/app.log");
  run();
  EXPECT_EQ(next(1), "a");
  for (const auto& [rotation, line] :
       {std::pair("gzip < app.log > old/app.log.1.gz && rm app.log", "b"),
        std::pair("cp app.log app.log-01-05-2024 && : > app.log", "c"), std::pair("cp app.log app.log.bak", "d"),
        std::pair("gzip < app.log > app.log.20240502.gz", "e")}) {
    checkpoint_and_kill();
    shell(fmt::format("cd in && {} && echo {} >> app.log", rotation, line));
    run();
    EXPECT_EQ(next(1), line) << rotation;
  }
}

TEST_F(FollowedLog, GoesOnInALongerVersionThatTakesItsPlace) {
  folder.write("app.log", "a line that is long enough to know it by\n");
  run();
  next(1);
  shell("cp app.log .new && echo b >> .new && mv .new app.log");
  EXPECT_EQ(next(1), "b");
}

TEST_F(FollowedLog, AnEmptyLogThatRotationHasRemovedIsAGap) {
  folder.write("app.log", "");
  run();
  kill();
  shell("for line in lost kept; do echo $line >> app.log; mv app.log app.log.1; touch app.log; done");
  EXPECT_THAT(refusal(), HasSubstr("with whatever was written to it before"));
}

TEST_F(FollowedLog, AFileWithTheEarlierTitleHasItsOwnHeader) {
  read = [this](Environment& env) { return env.read_csv<Visit>(log()).map(&Visit::page); };
  folder.write("app.log", "Report,2024\npage,count\na,1\n");
  run();
  EXPECT_EQ(next(1), "a");
  shell(kRotations.at("create") + " && printf 'Report,2025\\ncount,page\\n2,b\\n' >> app.log");
  EXPECT_EQ(next(1), "b");
}

TEST_F(FollowedLog, AnotherLogOrAMissingOneIsRefused) {
  EXPECT_THAT(refusal(), HasSubstr("app.log: No such file"));
  folder.write("app.log", "");
  run();
  kill();
  read = [this](Environment& env) { return env.read_lines(Files(folder.write("other.log", "")).follow()); };
  EXPECT_THAT(refusal(), HasSubstr("app.log, which is no longer among its files"));
}

}  // namespace
}  // namespace millrace::test
