#include "support/support.hpp"

#include <atomic>
#include <fstream>

namespace millrace::test {
namespace {

namespace fs = std::filesystem;

MILLRACE_TEST_EVERY_SHAPE(FileSet);

struct Entry {
  int id;
};
MILLRACE_RECORD(Entry, id)

void append(const fs::path& path, std::string_view text) { std::ofstream(path, std::ios::app) << text; }

TEST_P(FileSet, AListKeepsItsOrderAndAFolderOrAPatternGoesByName) {
  const Folder folder;
  fs::create_directory(folder / "c");
  for (const char* name : {"b.txt", "a.txt", "c/d.log", ".hidden.txt", "_SUCCESS"}) folder.write(name, name);
  EXPECT_THAT(results(env, env.read_lines({folder / "b.txt", folder / "a.txt"})), ElementsAre("b.txt", "a.txt"));
  EXPECT_THAT(results(env, env.read_lines(folder.path())), ElementsAre("a.txt", "b.txt", "c/d.log"));
  EXPECT_THAT(results(env, env.read_lines(folder / "*.txt")), ElementsAre("a.txt", "b.txt"));
  env.read_lines(folder / "*.csv").discard();
  EXPECT_THAT(error_of(env), HasSubstr("no file matches"));
}

TEST_P(FileSet, EachFileHasItsOwnHeaderAndLineNumbers) {
  const Folder folder;
  const std::string first = folder.write("1.csv", "id,note\n1,\"a\nb\"\n2,c\n");
  const std::string second = folder.write("2.csv", "note;ID\n\nd;3");
  const auto places = env.read(folder.path(), with_position(Csv<Entry>())).map([](const Positioned<Entry>& entry) {
    return std::tuple(entry.path, entry.line, entry.value.id);
  });
  EXPECT_THAT(results(env, places),
              ElementsAre(std::tuple(first, 2, 1), std::tuple(first, 4, 2), std::tuple(second, 3, 3)));
}

TEST_P(FileSet, CompressedFilesMayBeJoinedButNotCutOff) {
  const Folder folder;
  for (const std::string name : {"n.gz", "n.zst"}) {
    numbers(env, 2000).write_lines(folder / name);
    env.execute();
    const std::string packed = folder.read(name);
    EXPECT_EQ(results(env, env.read_lines(folder.write(name, packed + packed))).size(), 4000);
    env.read_lines(folder.write(name, packed.substr(0, packed.size() / 2))).discard();
    EXPECT_THAT(error_of(env), HasSubstr(name + " is cut off"));
    env.read_lines(folder.write(name, "plain text")).discard();
    EXPECT_THAT(error_of(env), HasSubstr(name + " is damaged, or is not"));
  }
}

TEST_P(FileSet, LinkedFoldersAreReadAndNoFileTwice) {
  const Folder folder;
  for (const char* name : {"in", "in/real", "outside"}) fs::create_directory(folder / name);
  for (const char* name : {"in/real/a", "outside/b"}) folder.write(name, name);
  for (const auto& [target, link] : {std::pair("../outside", "in/linked"), std::pair("real", "in/alias"),
                                     std::pair("..", "in/real/loop"), std::pair("real/a", "in/latest")})
    fs::create_symlink(target, folder / link);
  EXPECT_THAT(results(env, env.read_lines(folder / "in")), ElementsAre("outside/b", "in/real/a"));
  Environment looping;
  looping.read_lines(folder / "in").write_lines(folder / "outside/out.txt");
  EXPECT_THAT(error_of(looping), HasSubstr("is an output of"));
  fs::create_symlink("unmounted", folder / "in/broken");
  env.read_lines(folder / "in").discard();
  EXPECT_THAT(error_of(env), HasSubstr("in/broken: No such file"));
}

TEST(WatchedFolder, AQueuedFileThatIsReplacedRemovedOrRenamedIsReadAtMostOnce) {
  const Folder folder;
  for (const char* name : {"a", "b", "c", "d"}) folder.write(name, std::string(name) + '\n');
  std::vector<std::string> seen;
  std::atomic<bool> is_done = false;
  Environment env;
  env.set_parallelism(1).read_lines(Files(folder.path()).watch(1ms)).for_each([&](const std::string& line) {
    seen.push_back(line);
    if (line == "a") {
      fs::rename(folder.write(".b", "new b\n"), folder / "b");
      fs::remove(folder / "c");
      fs::rename(folder / "d", folder / "e");
    }
    if (seen.size() == 3) {
      fs::rename(folder / "a", folder / "a.done");
      fs::rename(folder.write(".z", "z\n"), folder / "z");
    }
    is_done = line == "z";
  });
  const Job job = env.execute_async();
  EXPECT_TRUE(eventually([&] { return is_done || job.metrics().status != JobStatus::running; }));
  job.stop();
  job.wait();
  EXPECT_THAT(seen, UnorderedElementsAre("a", "new b", "d", "z"));
}

TEST(WatchedFolder, SubfoldersMayVanishAtAnyMoment) {
  const Folder folder;
  Environment env;
  const Pulled<std::string> lines = env.read_lines(Files(folder.path()).watch(1ms)).pull();
  const Job job = env.execute_async();
  for (int round = 0; round < 40; ++round) {
    for (int n = 0; n < 30; ++n) fs::create_directories(folder / fmt::format("{}/sub", n));
    for (int n = 30; n-- > 0;) fs::remove_all(folder / std::to_string(n));
  }
  fs::rename(folder.write(".last", "last\n"), folder / "last");
  EXPECT_EQ(lines.next(), "last");
}

TEST_P(FileSet, WatchingReadsEachNewFileOnce) {
  const Folder folder;
  folder.write("b.csv", "id\n1\n");
  const Pulled<int> ids = env.read_csv<Entry>(Files(folder.path()).watch(5ms)).map(&Entry::id).pull();
  const Job job = env.execute_async();
  EXPECT_EQ(ids.next(), 1);
  fs::rename(folder.write(".a.csv", "id\n2"), folder / "a.csv");
  EXPECT_EQ(ids.next(), 2);
  append(folder / "b.csv", "3\n");
  EXPECT_THAT(error_of([&] { job.wait(); }), HasSubstr("b.csv changed after it was read"));
}

TEST_P(FileSet, RollingBySizeKeepsOrderHeadersAndEarlierFiles) {
  const Folder folder;
  folder.write("out-000007.csv", "id\n0\n");
  numbers(env, 200)
      .map([](std::int64_t n) { return Entry{static_cast<int>(n) + 1}; })
      .sink_to(RollingFiles{folder / "out.csv", 100}, Csv<Entry>());
  env.execute();
  EXPECT_EQ(folder.names().at(1), "out-000008.csv");
  for (const std::string& name : folder.names()) EXPECT_LE(folder.read(name).size(), 100);
  EXPECT_EQ(results(env, env.read_csv<Entry>(folder.path()).map([](Entry entry) { return std::int64_t{entry.id}; })),
            first_numbers(201));
}

TEST_P(FileSet, RollingByTimeNeedsNoFurtherRecord) {
  const Folder in;
  const Folder out;
  env.read_lines(Files(in.write("app.log", "one\n")).follow())
      .sink_to(RollingFiles{.path = out / "log.txt", .max_age = 20ms});
  const Job job = env.execute_async();
  EXPECT_TRUE(eventually([&] { return out.read("log-000001.txt") == "one\n"; }));
}

TEST(RolledFiles, GoIntoAFolderThatIsMadeForThem) {
  const Folder folder;
  Environment env;
  numbers(env, 1).sink_to(RollingFiles{folder / "new/deep/part.txt"});
  env.execute();
  EXPECT_EQ(folder.read("new/deep/part-000001.txt"), "0\n");
}

TEST(FileSafety, AnOutputThatIsAlsoAnInputIsRefused) {
  const Folder folder;
  fs::create_symlink(folder.write("in.txt", "kept"), folder / "link");
  for (const auto& [input, output] :
       {std::pair("in.txt", "link"), std::pair("*.txt", "new.txt"), std::pair(".", "new.log")}) {
    Environment env;
    env.read_lines(folder / input).write_lines(folder / output);
    EXPECT_THAT(error_of(env), HasSubstr("is an output of \"write_lines\" and an input of \"read_lines\"")) << input;
  }
  Environment env;
  numbers(env, 1).write_lines(folder / "in.txt");
  numbers(env, 1).write_lines(folder / "link");
  EXPECT_THAT(error_of(env), HasSubstr("two sinks write"));
  EXPECT_EQ(folder.read("in.txt"), "kept");
}

}  // namespace
}  // namespace millrace::test
