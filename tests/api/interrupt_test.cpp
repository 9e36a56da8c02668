#include "pipe.hpp"
#include "support/support.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <future>

namespace millrace::test {
namespace {

/// Runs programs as main() would, with stderr in a file.
class Interrupt : public testing::Test {
 protected:
  Interrupt() {
    const int file = open((logs_ / "stderr").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
    dup2(file, STDERR_FILENO);
    close(file);
  }

  ~Interrupt() override {
    dup2(stderr_, STDERR_FILENO);
    close(stderr_);
  }

  static int exit_code(std::vector<const char*> flags, const std::function<void(Environment&)>& program) {
    flags.insert(flags.begin(), "job");
    return run(static_cast<int>(flags.size()), flags.data(), program);
  }

  static void press_ctrl_c() { EXPECT_EQ(std::raise(SIGINT), 0); }

  std::string log() const { return logs_.read("stderr"); }
  bool logs(std::string_view words) const {
    return eventually([&] { return log().contains(words); });
  }

  /// Copies a pipe to out.txt. Ctrl-C comes after `lines`, and kills the writer in the middle of another.
  int copy_until_ctrl_c(std::string_view lines, std::vector<const char*> flags = {}) {
    return exit_code(std::move(flags), [&](Environment& env) {
      Pipe pipe;
      env.read_lines(pipe.path()).without_replay().write_lines(folder / "out.txt");
      const Job job = env.execute_async();
      pipe.write(std::string(lines) + "half a li");
      EXPECT_TRUE(eventually([&] { return job.metrics().records_read > 0; }));
      press_ctrl_c();
      pipe.close_writing_end();
      job.wait();
    });
  }

  /// What is in the file that the log names last.
  std::string kept_part() const {
    const std::string text = log();
    const std::size_t name = text.rfind('/') + 1;
    return folder.read(text.substr(name, text.find('\n', name) - name));
  }

  Folder folder;

 private:
  Folder logs_;
  int stderr_ = dup(STDERR_FILENO);
};

TEST_F(Interrupt, SaysThatItWaitsForAFullPullAndASecondOneCancels) {
  const int code = exit_code({}, [&](Environment& env) {
    const auto pulled = numbers(env, kEndless).pull().name("answers");
    const Job job = env.execute_async();
    wait_until_stalled([&] { return job.metrics().records_read; });
    press_ctrl_c();
    EXPECT_TRUE(logs("waits for the program to take the results of \"answers\""));
    press_ctrl_c();
    EXPECT_EQ(job.wait().status, JobStatus::cancelled);
  });
  EXPECT_EQ(code, 130);
}

TEST_F(Interrupt, NamesTheSourceOrTheFunctionThatIsBlocked) {
  for (const bool is_source : {true, false}) {
    std::promise<void> entered;
    std::promise<void> released;
    const auto block = [&] {
      entered.set_value();
      released.get_future().wait();
    };
    const int code = exit_code({}, [&](Environment& env) {
      env.from_source<int>([](auto& /*out*/) { return true; }).name("quiet").discard();
      env.from_source<int>([&](auto& out) {
           is_source ? block() : out.emit(1);
           return false;
         })
          .name("meter")
          .for_each([&](int /*n*/) { block(); })
          .name("store");
      const Job job = env.execute_async();
      entered.get_future().wait();
      press_ctrl_c();
      EXPECT_TRUE(logs(is_source ? "waits for a call of source \"meter\" to return" : "waits for operator \"store\""));
      released.set_value();
    });
    EXPECT_EQ(code, 0);
  }
}

TEST_F(Interrupt, WaitsForAJobThatIsStartingAndSaysSo) {
  struct SlowToOpen {
    void open(RuntimeContext& /*context*/) const { on_open(); }
    bool operator()(Collector<int>& /*out*/) const { return true; }

    std::function<void()> on_open;
  };
  const std::string saved = folder.path();
  const int code = exit_code({"--checkpoint-dir", saved.c_str()}, [&](Environment& env) {
    const auto interrupt = [this] {
      press_ctrl_c();
      EXPECT_TRUE(logs("still starting"));
    };
    env.from_source<int>(SlowToOpen{interrupt}).without_replay().discard();
    EXPECT_EQ(env.execute().status, JobStatus::stopped);
  });
  EXPECT_EQ(code, 0);
}

TEST_F(Interrupt, SignalsThatComeTogetherCountOnce) {
  const std::string saved = folder.path();
  const int code = exit_code({"--checkpoint-dir", saved.c_str()}, [&](Environment& env) {
    const PushSource<int> source;
    env.from_source(source).without_replay().discard();
    const Job job = env.execute_async();
    // Both are pending when they are unblocked, so no delay of this thread can come between them.
    sigset_t both;
    sigemptyset(&both);
    for (const int signal : {SIGINT, SIGTERM}) sigaddset(&both, signal);
    pthread_sigmask(SIG_BLOCK, &both, nullptr);
    for (const int signal : {SIGINT, SIGTERM}) EXPECT_EQ(std::raise(signal), 0);
    pthread_sigmask(SIG_UNBLOCK, &both, nullptr);
    EXPECT_EQ(job.wait().status, JobStatus::stopped);
  });
  EXPECT_EQ(code, 0);
  EXPECT_THAT(log(), HasSubstr("will resume from"));
}

TEST_F(Interrupt, InAPipeLeavesAnOlderFileAndKeepsThePart) {
  folder.write("out.txt", "complete\n");
  EXPECT_EQ(copy_until_ctrl_c("a\n"), 130);
  EXPECT_EQ(folder.read("out.txt"), "complete\n");
  EXPECT_EQ(kept_part(), "a\n");
}

TEST_F(Interrupt, InAPipePublishesANewFileOrWithDrainAnyFile) {
  EXPECT_EQ(copy_until_ctrl_c("a\n"), 0);
  EXPECT_EQ(folder.read("out.txt"), "a\n");
  EXPECT_EQ(copy_until_ctrl_c("b\n", {"--drain"}), 0);
  EXPECT_EQ(folder.read("out.txt"), "b\n");
  EXPECT_THAT(folder.names(), ElementsAre("out.txt"));
}

TEST_F(Interrupt, InAPipeWithCheckpointsReplacesOnlyTheJobsOwnFile) {
  const std::string saved = folder / "saved";
  const std::vector flags{"--checkpoint-dir", saved.c_str()};
  folder.write("out.txt", "c\n");
  EXPECT_EQ(copy_until_ctrl_c("a\n", flags), 130);
  EXPECT_EQ(copy_until_ctrl_c("b\n", flags), 130);
  EXPECT_EQ(folder.read("out.txt"), "c\n");
  std::filesystem::remove(folder / "out.txt");
  EXPECT_EQ(copy_until_ctrl_c("c\n", flags), 0);
  EXPECT_EQ(copy_until_ctrl_c("d\n", flags), 0);
  EXPECT_EQ(folder.read("out.txt"), "a\nb\nc\nd\n");
}

}  // namespace
}  // namespace millrace::test
