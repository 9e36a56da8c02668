#include "support/resumable.hpp"

#include <random>

namespace millrace::test {
namespace {

namespace fs = std::filesystem;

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

}  // namespace
}  // namespace millrace::test
