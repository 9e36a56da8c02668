#include "support/support.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <map>
#include <mutex>
#include <random>

namespace millrace::test {
namespace {

namespace fs = std::filesystem;

MILLRACE_TEST_EVERY_SHAPE(TextFile);

TEST_P(TextFile, LinesOfAnyLengthComeBackInOrder) {
  std::mt19937 random(1);
  std::vector<std::string> lines;
  std::string text;
  for (int i = 0; i < 1000; ++i)
    text += lines.emplace_back(random() % 100 == 0 ? 70'000 : random() % 30, static_cast<char>('a' + i % 26)) + '\n';
  const Folder folder;
  const auto stream = env.read_lines(folder.write("in.txt", text));
  stream.write_lines(folder / "out.txt");
  EXPECT_TRUE(results(env, stream) == lines);
  EXPECT_TRUE(folder.read("out.txt") == text);
}

TEST_P(TextFile, AByteOrderMarkCrlfAndAMissingFinalNewlineMakeNoDifference) {
  const Folder folder;
  EXPECT_THAT(results(env, env.read_lines(folder.write("in.txt", "\xEF\xBB\xBFone\r\n\r\ntwo"))),
              ElementsAre("one", "", "two"));
  EXPECT_THAT(results(env, env.read_lines(folder.write("empty.txt", ""))), IsEmpty());
}

TEST_P(TextFile, ALineOverTheLimitIsRefused) {
  const Folder folder;
  env.read_lines(folder.write("in.txt", "short\n" + std::string(101, 'x') + "\n"), {.max_record_bytes = 100}).discard();
  EXPECT_THAT(error_of(env), HasSubstr("in.txt line 2 starts a record of over 100 bytes"));
  env.read_lines("/dev/zero", {.max_record_bytes = 100'000}).discard();
  EXPECT_THAT(error_of(env), HasSubstr("max_record_bytes"));
}

TEST_P(TextFile, AnExceptionNamesTheLineThatCausedIt) {
  const Folder folder;
  std::string text;
  for (int line = 1; line <= 900; line += 2) text += line == 777 ? "1 x\n\n" : "1 2\n\n";
  env.read_lines(folder.write("in.txt", text))
      .filter([](const std::string& line) { return !line.empty(); })
      .flat_map<std::string>([](const std::string& line, auto& out) {
        out.emit(line.substr(0, 1));
        out.emit(line.substr(2));
      })
      .map([](const std::string& word) { return std::stoi(word); })
      .name("parse")
      .discard();
  EXPECT_THAT(error_of(env), AllOf(HasSubstr("operator \"parse\" (map)"), HasSubstr("in.txt line 777: stoi")));
}

TEST_P(TextFile, AFailedJobLeavesTheEarlierFileAndNothingElse) {
  const Folder folder;
  numbers(env, 1000)
      .map([](std::int64_t n) { return n < 999 ? n : throw std::runtime_error("late"); })
      .write_lines(folder.write("out.txt", "earlier\n"));
  EXPECT_THAT(error_of(env), HasSubstr("late"));
  EXPECT_EQ(folder.read("out.txt"), "earlier\n");
  EXPECT_THAT(folder.names(), ElementsAre("out.txt"));
}

TEST_P(TextFile, ALineOverTheLimitIsRefusedFarIntoAFile) {
  const Folder folder;
  const std::string text = std::string(400'000, '\n') + std::string(300'000, 'x') + std::string(400'000, '\n');
  env.read_lines(folder.write("in.txt", text), {.max_record_bytes = 100'000}).discard();
  EXPECT_THAT(error_of(env), HasSubstr("in.txt line 400001 starts a record of over 100000 bytes"));
}

TEST(FileSource, WhatIsAppendedWhileAFileIsReadIsReadToo) {
  const Folder folder;
  const fs::path path = folder.write("in.txt", std::string(2'000'000, '\n') + "la");
  Environment env;
  std::once_flag once;
  const auto lines = env.set_parallelism(2).read_lines(path).filter([&](const std::string& line) {
    std::call_once(once, [&] { std::ofstream(path, std::ios::app) << "st\n"; });
    return !line.empty();
  });
  EXPECT_THAT(results(env, lines), ElementsAre("last"));
}

TEST(FileSource, AFileThatShrinksWhileItIsReadStopsTheJob) {
  const Folder folder;
  const fs::path path = folder.write("in.txt", std::string(2'000'000, '\n'));
  Environment env;
  int lines = 0;
  env.set_parallelism(1).read_lines(path).for_each([&](const std::string& /*line*/) {
    if (++lines == 200'000) fs::resize_file(path, 0);
  });
  EXPECT_THAT(error_of(env), HasSubstr("in.txt has become shorter while it was read"));
}

TEST(FileSink, KeepsTheLinkAndThePermissionsOfTheFileThatItReplaces) {
  const Folder folder;
  fs::permissions(folder.write("private.txt", "old"), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("private.txt", folder / "link.txt");
  Environment env;
  numbers(env, 2).write_lines(folder / "link.txt");
  env.execute();
  EXPECT_EQ(folder.read("private.txt"), "0\n1\n");
  EXPECT_EQ(fs::status(folder / "private.txt").permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST(FileSink, AFullDiskIsReported) {
  Environment env;
  numbers(env, kEndless).write_lines("/dev/full");
  EXPECT_EQ(error_of(env),
            "operator \"write_lines\": cannot write /dev/full: No space left on device. Free some space, or write "
            "somewhere else.");
}

TEST(FileSink, AFileThatCannotGrowIsRemoved) {
  const Folder folder;
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small{4096, limit.rlim_max};
  Environment env;
  numbers(env, kEndless).write_lines(folder / "out.txt");
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string error = error_of(env);
  setrlimit(RLIMIT_FSIZE, &limit);
  EXPECT_THAT(error, HasSubstr("out.txt: File too large"));
  EXPECT_THAT(folder.names(), IsEmpty());
}

TEST(FileSource, BadPathsAreRefusedBeforeTheJobStarts) {
  const Folder folder;
  Environment env;
  const auto start = [&env] { static_cast<void>(env.execute_async()); };
  env.read_lines(folder / "missing.txt").write_lines(folder / "out.txt");
  EXPECT_THAT(error_of(start),
              AllOf(HasSubstr("\"read_lines\""), HasSubstr("missing.txt: No such file or directory. Check the path.")));
  numbers(env, 1).write_lines(folder / "missing/out.txt");
  EXPECT_THAT(error_of(start), HasSubstr("missing/out.txt: No such file"));
  EXPECT_THAT(folder.names(), IsEmpty());
}

TEST(FileSink, AppendsToADescriptorThatTheShellOpened) {
  const Folder folder;
  const int number = open(folder.write("out.txt", "earlier\n").c_str(), O_WRONLY | O_APPEND);
  fs::create_symlink(fmt::format("/dev/fd/{}", number), folder / "link");
  for (const std::string& path :
       {fmt::format("/dev/fd/{}", number), fmt::format("/proc/self/fd/{}", number), (folder / "link").string()}) {
    Environment env;
    numbers(env, 1).write_lines(path);
    env.execute();
  }
  close(number);
  EXPECT_EQ(folder.read("out.txt"), "earlier\n0\n0\n0\n");
}

TEST(FileSink, AppendsThroughALinkToStdout) {
  const Folder folder;
  fs::create_symlink("/dev/stdout", folder / "link");
  Environment env;
  testing::internal::CaptureStdout();
  fmt::print("earlier\n");
  numbers(env, 1).write_lines(folder / "link");
  env.execute();
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "earlier\n0\n");
}

TEST_P(TextFile, APipesRowsThatWaitForAHeaderAreNotDroppedByAStop) {
  const Folder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  env.read_csv<std::map<std::string, std::string>>(folder / "pipe").write_json_lines(folder / "out.jsonl");
  const Job job = env.execute_async();
  const int pipe = open((folder / "pipe").c_str(), O_RDWR);
  ASSERT_EQ(write(pipe, "word\na\n", 7), 7);
  ASSERT_TRUE(eventually([pipe] {
    int unread = 0;
    return ioctl(pipe, FIONREAD, &unread) == 0 && unread == 0;
  }));
  job.stop();
  job.wait();
  close(pipe);
  EXPECT_EQ(folder.read("out.jsonl"), "{\"word\":\"a\"}\n");
}

TEST_P(TextFile, EachLineOfAPipeIsHandledAtOnceAndAStopKeepsIt) {
  const Folder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  std::atomic<int> seen = 0;
  const auto lines = env.read_lines(folder / "pipe");
  lines.key_by(std::identity{}).count().for_each([&seen](const auto& /*count*/) { ++seen; });
  lines.write_lines(folder / "out.txt");
  const Job job = env.execute_async();
  std::ofstream pipe(folder / "pipe");
  for (int line = 1; line <= 20; ++line) {
    pipe << "x\n" << std::flush;
    ASSERT_TRUE(eventually([&] { return seen == line; }));
  }
  job.stop();
  EXPECT_EQ(job.wait().status, JobStatus::stopped);
  EXPECT_EQ(folder.read("out.txt").size(), 40);
}

struct Celsius {
  double degrees;
  friend std::ostream& operator<<(std::ostream& out, Celsius value) { return out << value.degrees << " C"; }
};
struct Reading {
  std::string id;
  Timestamp time;
  std::vector<std::optional<Celsius>> values;
  bool ok;
};
MILLRACE_RECORD(Reading, id, time, values, ok)

std::string printed(Environment& env) {
  testing::internal::CaptureStdout();
  env.execute();
  return testing::internal::GetCapturedStdout();
}

TEST(Print, ShowsRecordsByTheirFields) {
  Environment env;
  env.set_parallelism(1).from_elements(Reading{"a", Timestamp(-750ms), {Celsius{1.5}, std::nullopt}, true}).print();
  EXPECT_EQ(printed(env), "Reading{id=a, time=1969-12-31T23:59:59.250Z, values=[1.5 C, null], ok=true}\n");
}

TEST(Print, NumbersTheSubtasksFromOneAndKeepsOrder) {
  Environment env;
  env.set_parallelism(2).from_elements("a", "b").print();
  EXPECT_EQ(printed(env), "1> a\n2> b\n");
}

}  // namespace
}  // namespace millrace::test
