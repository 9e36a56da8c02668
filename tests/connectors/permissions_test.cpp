// Files and folders with other permissions, other owners, or a file system that lacks a call.

#include "support/resumable.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

std::atomic<bool> acts_as_nfs = false;

}  // namespace

/// Stands in for the C library's.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) noexcept {
  if (!acts_as_nfs || flags == 0)
    return static_cast<int>(syscall(SYS_renameat2, from_folder, from, to_folder, to, flags));
  errno = EINVAL;
  return -1;
}

namespace millrace::test {
namespace {

namespace fs = std::filesystem;

constexpr uid_t kNobody = 65534;

/// Root may do anything, so a test that runs as root gives that up for a while.
class Permissions : public Resumable {
 protected:
  Permissions() { fs::permissions(folder.path(), fs::perms::all); }

  ~Permissions() override {
    if (is_root) {
      EXPECT_EQ(setresuid(0, 0, 0), 0);
    }
    for (const fs::directory_entry& entry : fs::directory_iterator(folder.path()))
      fs::permissions(entry, fs::perms::all);
  }

  void become_ordinary() const {
    if (is_root) {
      ASSERT_EQ(setresuid(kNobody, kNobody, 0), 0);
    }
  }

  const bool is_root = geteuid() == 0;
};

TEST_F(Permissions, AFolderThatCannotBeListedIsNamed) {
  become_ordinary();
  ASSERT_EQ(mkdir((folder / "lost+found").c_str(), 0), 0);
  for (const fs::path& path : {folder.path(), folder / "*/*.txt"}) {
    Environment env;
    env.read_lines(path).discard();
    EXPECT_THAT(error_of(env), HasSubstr("lost+found: Permission denied"));
  }
}

TEST_F(Permissions, AReadOnlyDestinationIsResumedAndStaysReadOnly) {
  become_ordinary();
  fs::permissions(folder.write("out.txt", "older"), fs::perms::owner_read);
  const auto describe = [this](Environment& env) { feed(env).write_lines(folder / "out.txt"); };
  {
    const Job job = start(describe);
    feed_until(1);
    job.checkpoint();
  }
  finish_at(2, describe);
  EXPECT_EQ(folder.read("out.txt"), "0\n1\n");
  EXPECT_EQ(fs::status(folder / "out.txt").permissions(), fs::perms::owner_read);
}

TEST_F(Permissions, AnotherOwnersFileKeepsItsOwnerOrIsRefusedBeforeTheStart) {
  if (!is_root) GTEST_SKIP() << "Only root can give a file away.";
  const fs::path path = folder.write("out.txt", "older");
  ASSERT_EQ(chown(path.c_str(), 1, 2), 0);
  Environment env;
  numbers(env, 1).write_lines(path);
  env.execute();
  struct stat status{};
  ASSERT_EQ(stat(path.c_str(), &status), 0);
  EXPECT_EQ(std::pair(status.st_uid, status.st_gid), std::pair(1U, 2U));

  become_ordinary();
  numbers(env, 2).write_lines(path);
  EXPECT_THAT(error_of([&] { static_cast<void>(env.execute_async()); }), HasSubstr("belongs to another user"));
  EXPECT_EQ(folder.read("out.txt"), "0\n");
}

TEST_F(Permissions, TheCheckpointFoldersParentNeedNotBeListable) {
  become_ordinary();
  fs::create_directories(folder / "home/saved");
  fs::permissions(folder / "home", fs::perms::owner_exec);
  Environment env;
  EXPECT_THAT(results(env, numbers(env.set_checkpoint_dir(folder / "home/saved"), 1)), ElementsAre(0));
}

TEST(RolledFiles, NeverReplaceAnotherJobsAndKeepWhatCannotBePublished) {
  for (const bool is_nfs : {false, true}) {
    acts_as_nfs = is_nfs;
    const Folder folder;
    Environment env;
    numbers(env, 1).sink_to(RollingFiles{folder / "part.txt"});
    env.execute();
    EXPECT_THAT(folder.names(), ElementsAre("part-000001.txt"));

    PushSource<int> source;
    env.from_source(source).sink_to(RollingFiles{folder / "part.txt"});
    const Job job = env.execute_async();
    source.push(7);
    ASSERT_TRUE(eventually([&] { return folder.names().size() == 2; }));
    folder.write("part-000002.txt", "the other job's");
    source.close();
    EXPECT_THAT(error_of([&] { job.wait(); }), AllOf(HasSubstr("no other job writes there"), HasSubstr("is kept in")));
    EXPECT_EQ(folder.read("part-000002.txt"), "the other job's");
    EXPECT_EQ(folder.read(folder.names().front()), "7\n");
  }
  acts_as_nfs = false;
}

}  // namespace
}  // namespace millrace::test
